"""PyTorch networks, their training and their export to ONNX. No other package imports torch."""
