"""The one scorer: blocks of audio -> runs of windows -> window scores -> pooled scores -> a result."""
