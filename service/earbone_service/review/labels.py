"""A review's labels. `review.sqlite` is the record, and the tables are written from it."""

import csv
import hashlib
import os
import sqlite3
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal

from earbone.bundle.folder import write_durably
from earbone.cells import file_cell, label_cell
from earbone.errors import EarboneError
from earbone_service.database import claim
from earbone_service.review.excerpt import Excerpt
from earbone_service.review.items import Item
from earbone_service.scan.export import replacing

Verdict = Literal["yes", "no", "unsure"]

_FORMAT = 1
_GROUP_S = 600
_SCHEMA = """
CREATE TABLE IF NOT EXISTS labels (
    path BLOB NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, channel INTEGER NOT NULL, score REAL NOT NULL,
    flagged INTEGER NOT NULL, verdict TEXT NOT NULL, tag TEXT NOT NULL, file TEXT NOT NULL, file_start_s REAL NOT NULL
);
"""
_COLUMNS = (
    "file",
    "label",
    "start_s",
    "end_s",
    "group",
    "tag",
    "source",
    "source_start_s",
    "channel",
    "score",
    "flagged",
)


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
        mine = self.item
        if not (mine.flagged and item.flagged):
            return (mine.path, mine.start_s, mine.end_s) == (item.path, item.start_s, item.end_s)
        return (
            mine.path == item.path
            and mine.score == item.score
            and mine.start_s < item.end_s
            and item.start_s < mine.end_s
        )


class Labels:
    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self.folder, self._classes = folder, dict(zip(("no", "yes"), classes, strict=True))
        (folder / "audio").mkdir(parents=True, exist_ok=True)
        path = folder / "review.sqlite"
        try:
            self._database = database = sqlite3.connect(path, timeout=1, check_same_thread=False)
            claim(database, path, "review", _SCHEMA, _FORMAT)
            rows = database.execute("SELECT * FROM labels ORDER BY rowid").fetchall()
        except sqlite3.Error as error:
            raise EarboneError("review_unwritable", f"Cannot use {path}: {error}. Is another review open?") from error
        self.all = [Label(Item(os.fsdecode(row[0]), *row[1:5], bool(row[5])), *row[6:]) for row in rows]  # type: ignore[call-arg]
        self.write_tables()

    def add(self, item: Item, verdict: Verdict, tag: str, excerpt: Excerpt) -> Label:
        file = f"audio/{hashlib.sha256(excerpt.flac).hexdigest()[:16]}.flac"
        if all(label.file != file for label in self.all):
            write_durably(self.folder / file, excerpt.flac)
        row = (os.fsencode(item.path), *astuple(item)[1:], verdict, tag, file, excerpt.start_s)
        with self._database:
            self._database.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        self.all.append(Label(item, verdict, tag, file, excerpt.start_s))
        return self.all[-1]

    def undo(self) -> None:
        """Take the last label back."""
        with self._database:
            self._database.execute("DELETE FROM labels WHERE rowid = (SELECT max(rowid) FROM labels)")
        self.all.pop()

    def write_tables(self) -> None:
        for name, unsure in (("labels.csv", False), ("unsure.csv", True)):
            with replacing(self.folder / name) as file:
                rows = (self._row(label) for label in self.all if (label.verdict == "unsure") == unsure)
                csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *rows])

    def _row(self, label: Label) -> list[object]:
        item, source = label.item, file_cell(os.fsencode(label.item.path).decode(errors="replace"))
        span = [round(time_s - label.file_start_s, 3) for time_s in (item.start_s, item.end_s)]
        group = f"{source} from {item.start_s // _GROUP_S * _GROUP_S:.0f} s"
        name = label_cell(self._classes.get(label.verdict, label.verdict))
        origin = [source, item.start_s, item.channel, item.score, "yes" if item.flagged else "no"]
        return [label.file, name, *span, group, label_cell(label.tag), *origin]
