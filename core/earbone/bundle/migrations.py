"""Brings the manifest of an earlier format up to today's, in memory. A bundle's folder is never changed."""

from typing import Any

Document = dict[str, Any]


def _from_format_1(document: Document) -> None:
    """The threshold now belongs to the target, and carried embeddings have no labels."""
    model = document["model"]
    threshold = model.pop("threshold")
    if threshold is not None:
        model["target"]["threshold"] = threshold
    for sample in document["samples"].values():
        del sample["targets"]


_MIGRATIONS = [_from_format_1]

FORMAT = len(_MIGRATIONS) + 1


def migrate(document: Document, found_format: int) -> None:
    for migration in _MIGRATIONS[found_format - 1 :]:
        migration(document)
