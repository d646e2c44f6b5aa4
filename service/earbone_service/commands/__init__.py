"""The work of those `earbone` commands that have no package of their own."""
