"""Bundles: a model with its provenance, as a folder of data that holds no code."""
