"""Figures, and the documents that present them."""
