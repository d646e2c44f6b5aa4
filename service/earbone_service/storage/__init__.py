"""What scans and reviews keep on disk, and the migrations between its formats."""
