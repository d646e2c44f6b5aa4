"""Recipes: the TOML files that say what to train, and how they are read."""
