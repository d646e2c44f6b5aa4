"""Judges a detector on whole annotated recordings, as a scan would report them."""
