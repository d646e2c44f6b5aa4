"""What a scan stores. The service writes it, and the trainer can measure it."""
