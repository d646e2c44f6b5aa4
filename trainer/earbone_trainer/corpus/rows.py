"""A labelled stretch of a file, as every kind of corpus states it."""

from dataclasses import dataclass, field
from pathlib import Path

SPLITS = ("train", "devel", "test")


@dataclass(frozen=True)
class Row:
    place: str
    """Where it is stated, for messages."""
    path: Path
    label: str | None
    """None in a test row whose label is withheld."""
    split: str | None = None
    group: str | None = None
    start_s: float = 0.0
    end_s: float | None = None


@dataclass
class Listing:
    """A corpus before any of its audio is opened."""

    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    synthetic: bool = False
