"""`review.sqlite`: a person's verdicts, each with the excerpt that they heard."""

import hashlib
import os
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from earbone.bundle.folder import write_durably
from earbone.errors import EarboneError
from earbone_service.storage.database import open_locked

Verdict = Literal["yes", "no", "unsure"]

_MIGRATIONS = [
    [
        """CREATE TABLE IF NOT EXISTS labels (
            path BLOB NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, channel INTEGER NOT NULL,
            score REAL NOT NULL, flagged INTEGER NOT NULL, verdict TEXT NOT NULL, tag TEXT NOT NULL,
            file TEXT NOT NULL, file_start_s REAL NOT NULL
        )"""
    ],
    [
        "ALTER TABLE labels ADD COLUMN reviewed_class TEXT NOT NULL DEFAULT ''",
        "UPDATE labels SET reviewed_class = :only_class",
    ],
]


@dataclass(frozen=True, slots=True)
class Item:
    """A stretch of a recording, and the question whether one class is in it."""

    path: str
    start_s: float
    end_s: float
    channel: int
    score: float
    flagged: bool
    reviewed_class: str


@dataclass(frozen=True)
class Label:
    item: Item
    verdict: Verdict
    tag: str
    file: str
    """Its excerpt, which lets it outlive the recording."""
    file_start_s: float

    def covers(self, item: Item) -> bool:
        """Another threshold moves an event's edges, and it is still the event that was heard."""
        heard = self.item
        if (heard.path, heard.reviewed_class) != (item.path, item.reviewed_class):
            return False
        if heard.flagged and item.flagged:
            overlap = heard.start_s < item.end_s and item.start_s < heard.end_s
            return overlap and heard.score == item.score
        return (heard.start_s, heard.end_s) == (item.start_s, item.end_s)


class ReviewDatabase:
    """Locked against a second review for as long as the process lives."""

    def __init__(self, folder: Path, only_class: str) -> None:
        """Format 1 knew scans of one class alone, and did not name it. That is `only_class`."""
        self.folder = folder
        (folder / "audio").mkdir(parents=True, exist_ok=True)
        path = folder / "review.sqlite"
        try:
            self._database = open_locked(path, "review", _MIGRATIONS, {"only_class": only_class})
            self._database.row_factory = sqlite3.Row
            self.labels = [_label(row) for row in self._database.execute("SELECT * FROM labels ORDER BY rowid")]
        except sqlite3.Error as error:
            raise EarboneError("review_unwritable", f"Cannot use {path}: {error}. Is another review open?") from error

    def add(self, item: Item, verdict: Verdict, tag: str, flac: bytes, flac_start_s: float) -> Label:
        file = f"audio/{hashlib.sha256(flac).hexdigest()[:16]}.flac"
        if all(label.file != file for label in self.labels):
            write_durably(self.folder / file, flac)
        where = (os.fsencode(item.path), item.start_s, item.end_s, item.channel)
        row = (*where, item.score, item.flagged, verdict, tag, file, flac_start_s, item.reviewed_class)
        with self._database:
            self._database.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        self.labels.append(Label(item, verdict, tag, file, flac_start_s))
        return self.labels[-1]

    def undo(self) -> None:
        """Take the last label back."""
        with self._database:
            self._database.execute("DELETE FROM labels WHERE rowid = (SELECT max(rowid) FROM labels)")
        self.labels.pop()


def _label(row: sqlite3.Row) -> Label:
    item = Item(
        path=os.fsdecode(row["path"]),
        start_s=row["start_s"],
        end_s=row["end_s"],
        channel=row["channel"],
        score=row["score"],
        flagged=bool(row["flagged"]),
        reviewed_class=row["reviewed_class"],
    )
    return Label(item, row["verdict"], row["tag"], row["file"], row["file_start_s"])
