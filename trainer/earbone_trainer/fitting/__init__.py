"""Fits each stage of a recipe as one of the core's parts, and joins them into a bundle."""
