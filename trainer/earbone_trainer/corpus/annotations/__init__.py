"""Annotations of long recordings: a reader for each format, and the background that they leave unmarked."""
