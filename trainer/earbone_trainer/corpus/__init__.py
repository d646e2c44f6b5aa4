"""From what `--data` names to checked clips, in splits that keep groups apart."""
