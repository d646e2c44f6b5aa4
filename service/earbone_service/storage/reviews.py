"""`review.sqlite`: a person's verdicts, each with the excerpt that they heard."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from earbone.bundle.folder import write_durably
from earbone.errors import EarboneError, NotFoundError
from earbone.sqlite import open_database
from earbone_service.storage.files import replacing

Verdict = Literal["yes", "no", "unsure"]

_REMOVED = "That label has been removed, perhaps from another tab."
_FIRST_COLUMNS = """path BLOB NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, channel INTEGER NOT NULL,
    score REAL NOT NULL, flagged INTEGER NOT NULL, verdict TEXT NOT NULL, tag TEXT NOT NULL,
    file TEXT NOT NULL, file_start_s REAL NOT NULL"""
_MIGRATIONS = [
    [f"CREATE TABLE IF NOT EXISTS labels ({_FIRST_COLUMNS})"],
    [
        "ALTER TABLE labels RENAME TO earlier",
        f"""CREATE TABLE labels (
            {_FIRST_COLUMNS}, reviewed_class TEXT NOT NULL, digest TEXT NOT NULL, id INTEGER PRIMARY KEY AUTOINCREMENT
        )""",
        "INSERT INTO labels SELECT *, :only_class, '', rowid FROM earlier",
        "DROP TABLE earlier",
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
    digest: str
    """Of the recording as it was scanned. Empty if that is not known."""


@dataclass(frozen=True)
class Label:
    id: int
    item: Item
    verdict: Verdict
    tag: str
    file: str
    """Its excerpt, which lets it outlive the recording."""
    file_start_s: float


class Reviews:
    """A scan's labels. Any thread and any process may read and change them."""

    def __init__(self, scan_folder: Path, only_class: str) -> None:
        """Format 1 knew scans of one class alone, and did not name it. That is `only_class`."""
        self.folder = scan_folder / "review"
        self._path = self.folder / "review.sqlite"
        self._only_class = only_class

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def create(self) -> None:
        (self.folder / "audio").mkdir(parents=True, exist_ok=True)
        with self._transaction():
            pass

    def labels(self) -> list[Label]:
        """From the oldest."""
        if not self.exists:
            return []
        with self._transaction() as database:
            return [_label(*row) for row in database.execute("SELECT * FROM labels ORDER BY id").fetchall()]

    def get(self, label_id: int) -> Label:
        with self._transaction() as database:
            for row in database.execute("SELECT * FROM labels WHERE id = ?", (label_id,)).fetchall():
                return _label(*row)
        raise NotFoundError("no_such_label", _REMOVED)

    def add(self, item: Item, verdict: Verdict, tag: str, flac: bytes, flac_start_s: float) -> int:
        """The new label's id."""
        file = f"audio/{hashlib.sha256(flac).hexdigest()[:16]}.flac"
        with replacing(self.folder / file) as draft:
            write_durably(draft, flac)
        where = (os.fsencode(item.path), item.start_s, item.end_s, item.channel)
        row = (*where, item.score, item.flagged, verdict, tag, file, flac_start_s, item.reviewed_class, item.digest)
        with self._transaction() as database:
            return database.execute(f"INSERT INTO labels VALUES ({'?, ' * len(row)}NULL)", row).lastrowid or 0

    def change(self, label_id: int, verdict: Verdict, tag: str) -> None:
        self._on_one("UPDATE labels SET verdict = ?, tag = ? WHERE id = ?", verdict, tag, label_id)

    def remove(self, label_id: int) -> None:
        self._on_one("DELETE FROM labels WHERE id = ?", label_id)

    def move(self, new_paths: Mapping[str, str]) -> None:
        moved = [label for label in self.labels() if label.item.path in new_paths]
        if moved:
            rows = [(os.fsencode(new_paths[label.item.path]), label.id) for label in moved]
            with self._transaction() as database:
                database.executemany("UPDATE labels SET path = ? WHERE id = ?", rows)

    def _on_one(self, statement: str, *values: object) -> None:
        with self._transaction() as database:
            if not database.execute(statement, values).rowcount:
                raise NotFoundError("no_such_label", _REMOVED)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            parameters = {"only_class": self._only_class}
            with closing(open_database(self._path, "review", _MIGRATIONS, parameters)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise EarboneError("review_unwritable", f"Cannot use {self._path}: {error}. Check the disk.") from error


def _label(
    path: bytes,
    start_s: float,
    end_s: float,
    channel: int,
    score: float,
    flagged: int,
    verdict: Verdict,
    tag: str,
    file: str,
    file_start_s: float,
    reviewed_class: str,
    digest: str,
    label_id: int,
) -> Label:
    item = Item(os.fsdecode(path), start_s, end_s, channel, score, bool(flagged), reviewed_class, digest)
    return Label(label_id, item, verdict, tag, file, file_start_s)
