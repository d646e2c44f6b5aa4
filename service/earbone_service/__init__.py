"""Runs bundles: the HTTP API and the `earbone` command."""
