"""Recipes: the TOML files that say what to train, and their schema. They are plain data, and fit nothing."""
