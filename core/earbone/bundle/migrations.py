"""Brings the manifest of an earlier format up to today's, in memory. A bundle's folder is never changed."""

from typing import Any

Document = dict[str, Any]


def _from_format_1(document: Document) -> None:
    """The threshold now belongs to the target, carried embeddings have no labels, and pretrained models are named."""
    model = document["model"]
    threshold = model.pop("threshold")
    if threshold is not None:
        model["target"]["threshold"] = threshold
    for sample in document["samples"].values():
        del sample["targets"]
    document["pretrained"] = {}
    for stage, encoder in document["training"]["recipe"]["encoders"].items():
        is_from_timm = encoder.get("pretrained") and encoder.get("architecture", "trunk") in ("timm", "trunk")
        name = encoder["network"] if is_from_timm else encoder.get("model")
        if name:
            document["pretrained"][stage] = {"name": name, "licence": "not recorded"}


def _from_format_2(document: Document) -> None:
    """A subsystem may now have vetoes."""
    for subsystem in document["model"]["subsystems"].values():
        subsystem["vetoes"] = []


_MIGRATIONS = [_from_format_1, _from_format_2]

FORMAT = len(_MIGRATIONS) + 1


def migrate(document: Document, found_format: int) -> None:
    for migration in _MIGRATIONS[found_format - 1 :]:
        migration(document)
