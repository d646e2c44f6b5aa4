"""Scans an archive: list its files, score each on a pool of workers, store the scores, and export tables."""
