"""A labelled stretch of a file, as every kind of corpus states it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

SPLITS = ("train", "devel", "test")
NO_COLUMN = "none"
WITHHELD = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL")
"""As people, R, spreadsheets, pandas and databases write a missing value."""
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
    written_label: str = ""
    """As it was before labels were joined into classes."""
    cells: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The whole of its line in a table."""

    @property
    def is_training(self) -> bool:
        return self.split in (None, "train")


def rows_by_file(rows: Iterable[Row]) -> dict[Path, list[Row]]:
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.path].append(row)
    return by_file


@dataclass
class Listing:
    """A corpus before any of its audio is opened."""

    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)
    """Recordings that no annotation file speaks of."""
    annotated: dict[Path, bool] = field(default_factory=dict)
    """The recordings that one does speak of, and whether all that is unmarked in each is background."""
    synthetic: bool = False
    is_challenge: bool = False
    """A ComParE package. It names no speakers, so folds inside its train split would put one on both sides."""
