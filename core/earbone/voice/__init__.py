"""Finds the voice in a recording, so that a speech task scores that and not the room."""
