"""Adapts a bundle to a site: the embedder stays, and what follows it is fitted again."""
