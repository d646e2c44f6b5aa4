"""From files and arrays to one stream of samples at a model's rate."""
