"""Fits a recipe's stages. Each kind of stage is a recipe class that can make the core's part."""
