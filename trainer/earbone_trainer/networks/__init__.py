"""PyTorch networks, their training and their export to ONNX. Nothing else imports torch."""
