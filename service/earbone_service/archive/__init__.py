"""The recordings of a folder, a glob or an fsspec URL: finding them, and reading them."""
