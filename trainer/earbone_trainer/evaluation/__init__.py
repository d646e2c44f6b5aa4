"""Scores labelled clips with a saved bundle, and measures the predictions."""
