"""Turns labelled audio into bundles."""
