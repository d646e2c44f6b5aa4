"""The one scorer: blocks of audio -> runs of windows -> window scores -> a result."""
