"""Recordings on the clock: when each starts, which overlap or follow each other, and their events and effort."""
