"""A labelled stretch of a file, as every kind of corpus states it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

SPLITS = ("train", "devel", "test")
NO_COLUMN = "none"
Unmarked = Literal["background", "unknown"]


@dataclass(frozen=True)
class CorpusSource:
    """Where a corpus is, and the user's choices on how to read it."""

    path: Path
    audio: Path | None = None
    """The folder of the audio, if it is not where the layout has it."""
    recordings: str = "counting-*"
    """Which of each Coswara participant's recordings to use."""
    skip_unusable: bool = False
    label_column: str | None = None
    """In place of the layout's own. With `NO_COLUMN`, every mark is of the one class."""
    unmarked: Unmarked | None = None
    """What annotations leave unmarked. By default as their format has it."""


@dataclass(frozen=True)
class Row:
    place: str
    """Where it is stated, for messages."""
    path: Path
    label: str | None
    """None where it is withheld, in a test row, or where an annotation states none."""
    split: str | None = None
    group: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    channel: int | None = None
    """The one that it speaks of, counted from 0. By default it speaks of them all."""
    cohort: str | None = None
    """A part of the corpus, such as a year, that gets figures of its own."""
    reviewed_class: str | None = None
    """The one class that the row speaks of, where classes may overlap. By default it speaks of them all."""
    is_mark: bool = False
    """An annotation, which may have been widened past the end of its file."""
    is_gap: bool = False
    """What lies between annotations. Nobody listed it, so it may turn out to hold no audio."""
    cells: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The whole of its line in a table."""

    @property
    def is_training(self) -> bool:
        return self.split in (None, "train")


@dataclass
class Listing:
    """A corpus before any of its audio is opened."""

    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)
    """Recordings that no annotation file speaks of."""
    synthetic: bool = False
    hides_speakers: bool = False
    """Folds inside its train split would put a speaker on both sides."""
