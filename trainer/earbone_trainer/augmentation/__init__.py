"""Training examples: balanced, augmented windows drawn from clips."""
