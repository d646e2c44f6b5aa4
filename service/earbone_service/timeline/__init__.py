"""Recordings on the clock: when each starts, and the effort and presence of each hour."""
