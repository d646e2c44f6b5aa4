"""From a file to samples at a model's rate, in three separate steps: decode, check, resample."""
