"""From the scores of windows to events, and from events to bouts. Every interface detects with this code."""
