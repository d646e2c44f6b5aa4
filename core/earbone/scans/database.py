"""`scan.sqlite`: every file's scores, kept so that a scan can resume and be exported again."""

import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from earbone.errors import EarboneError
from earbone.grid import Grid
from earbone.result import AudioSummary, Notice
from earbone.scans.file_scores import SOUND_TYPE, FileScores, Join, Rescored, window_type
from earbone.sqlite import locked, open_database

SCAN_FILE = "scan.sqlite"

_MIGRATIONS = [
    [
        "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE IF NOT EXISTS files (
            path BLOB PRIMARY KEY, stamp TEXT NOT NULL, status TEXT NOT NULL, notices TEXT NOT NULL, audio TEXT,
            windows BLOB NOT NULL, peaks BLOB NOT NULL, embeddings BLOB NOT NULL
        )""",
    ],
    [
        "ALTER TABLE files ADD COLUMN classes INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE files ADD COLUMN levels BLOB NOT NULL DEFAULT x''",
        "ALTER TABLE files ADD COLUMN sounds BLOB NOT NULL DEFAULT x''",
        "CREATE TABLE headers (path BLOB PRIMARY KEY, header TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE absent (path BLOB PRIMARY KEY) WITHOUT ROWID",
        """CREATE TABLE joins (
            path BLOB PRIMARY KEY, next BLOB NOT NULL, first_window INTEGER NOT NULL, notices TEXT NOT NULL, audio TEXT,
            windows BLOB NOT NULL, peaks BLOB NOT NULL, embeddings BLOB NOT NULL, classes INTEGER NOT NULL,
            levels BLOB NOT NULL, sounds BLOB NOT NULL
        )""",
        "CREATE INDEX joins_by_next ON joins (next)",
        "INSERT INTO settings SELECT 'clock_options_lost', 'true' WHERE EXISTS (SELECT 1 FROM files)",
    ],
    [
        """CREATE TABLE openings (
            path BLOB PRIMARY KEY, previous BLOB NOT NULL, notices TEXT NOT NULL, audio TEXT,
            windows BLOB NOT NULL, peaks BLOB NOT NULL, embeddings BLOB NOT NULL, classes INTEGER NOT NULL,
            levels BLOB NOT NULL, sounds BLOB NOT NULL
        )""",
        "CREATE INDEX openings_by_previous ON openings (previous)",
    ],
]
_SCORE_COLUMNS = "notices, audio, windows, peaks, embeddings, classes, levels, sounds"
_OPENING = f"SELECT 0, {_SCORE_COLUMNS} FROM openings WHERE path = ? AND previous = ? AND audio IS NOT NULL"
_ENDING = f"SELECT first_window, {_SCORE_COLUMNS} FROM joins WHERE path = ? AND next = ? AND audio IS NOT NULL"
_PATH_COLUMNS = [
    *((table, "path") for table in ("files", "headers", "absent", "joins", "openings")),
    ("joins", "next"),
    ("openings", "previous"),
]
_COMMIT_EVERY_S = 1.0
_NOTICES = TypeAdapter(list[Notice])


class StoredFile(NamedTuple):
    """All but its scores."""

    path: str
    stamp: str
    notices: list[Notice]
    audio: AudioSummary | None
    header: str | None
    """As JSON. None if it has not been read."""
    is_absent: bool
    """It was not in the source when that was last listed."""


class ScanDatabase:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self._database = database
        self._committed_at = time.monotonic()

    @property
    def settings(self) -> dict[str, Any]:
        """Among them is `revision`, which is new after every change to the scan."""
        rows = self._database.execute("SELECT name, value FROM settings").fetchall()
        return {name: json.loads(value) for name, value in rows}

    def put_settings(self, **settings: object) -> None:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        self._database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def files(self, first_path: str = "") -> list[StoredFile]:
        query = """SELECT path, stamp, notices, audio, header, path IN absent
            FROM files LEFT JOIN headers USING (path) WHERE path >= ? ORDER BY path"""
        rows = self._database.execute(query, (os.fsencode(first_path),)).fetchall()
        return [
            StoredFile(os.fsdecode(path), stamp, _NOTICES.validate_json(notices), _audio(audio), header, bool(absent))
            for path, stamp, notices, audio, header, absent in rows
        ]

    def get(self, path: str) -> FileScores:
        query = f"SELECT {_SCORE_COLUMNS} FROM files WHERE path = ?"
        (row,) = self._database.execute(query, (os.fsencode(path),)).fetchall()
        return _scores(*row)

    def put(self, path: str, stamp: str, scores: FileScores) -> None:
        """What was known of an earlier file at that path is dropped."""
        key = os.fsencode(path)
        statement = f"INSERT OR REPLACE INTO files (path, stamp, status, {_SCORE_COLUMNS}) VALUES (?{', ?' * 10})"
        self._database.execute(statement, (key, stamp, scores.status, *_cells(scores)))
        self._database.execute("DELETE FROM headers WHERE path = ?", (key,))
        self._database.execute("DELETE FROM joins WHERE path = ?1 OR next = ?1", (key,))
        self._database.execute("DELETE FROM openings WHERE path = ?1 OR previous = ?1", (key,))

    def put_header(self, path: str, header: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO headers VALUES (?, ?)", (os.fsencode(path), header))

    def put_stamp(self, path: str, stamp: str) -> None:
        self._database.execute("UPDATE files SET stamp = ? WHERE path = ?", (stamp, os.fsencode(path)))

    def put_absent(self, paths: Iterable[str]) -> None:
        self._database.execute("DELETE FROM absent")
        self._database.executemany("INSERT INTO absent VALUES (?)", [(os.fsencode(path),) for path in paths])

    def joined(self) -> dict[str, str]:
        """Each file whose join with a next one has been scored on both sides, and that one."""
        query = """SELECT joins.path, next FROM joins JOIN openings ON openings.path = next AND previous = joins.path
            WHERE joins.audio IS NOT NULL"""
        rows = self._database.execute(query).fetchall()
        return {os.fsdecode(path): os.fsdecode(following) for path, following in rows}

    def with_joins(
        self, alone: FileScores, path: str, preceding: str | None, following: str | None, grid: Grid
    ) -> FileScores:
        """A file's scores as they are when its neighbours are heard too."""
        scores = alone
        if preceding and (opening := self._rescored(_OPENING, path, preceding)):
            scores = scores.with_windows(opening, grid)
        if following and (ending := self._rescored(_ENDING, path, following)):
            scores = scores.with_ending(ending, grid)
        return scores

    def _rescored(self, query: str, path: str, neighbour: str) -> Rescored | None:
        rows = self._database.execute(query, (os.fsencode(path), os.fsencode(neighbour))).fetchall()
        return next((Rescored(first_window, _scores(*cells)) for first_window, *cells in rows), None)

    def put_join(self, path: str, following: str, join: Join) -> None:
        earlier, later = os.fsencode(path), os.fsencode(following)
        ending = (earlier, later, join.ending.first_window, *_cells(join.ending.scores))
        opening = (later, earlier, *_cells(join.opening))
        self._database.execute(f"INSERT OR REPLACE INTO joins VALUES (?{', ?' * 10})", ending)
        self._database.execute(f"INSERT OR REPLACE INTO openings VALUES (?{', ?' * 9})", opening)

    def move(self, new_paths: Mapping[str, str]) -> None:
        pairs = [(os.fsencode(new), os.fsencode(old)) for old, new in new_paths.items()]
        for table, column in _PATH_COLUMNS:
            self._database.executemany(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", pairs)

    def commit(self) -> None:
        if self._database.in_transaction:
            self.put_settings(revision=secrets.token_hex(8))
            self._database.commit()
        self._committed_at = time.monotonic()

    def commit_now_and_then(self) -> None:
        if time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self.commit()


def _cells(scores: FileScores) -> tuple[object, ...]:
    return (
        _NOTICES.dump_json(scores.notices).decode(),
        scores.audio.model_dump_json() if scores.audio else None,
        scores.windows.tobytes(),
        scores.peaks.astype("<i4").tobytes(),
        scores.embeddings.astype("<f2").tobytes(),
        scores.classes,
        scores.levels_db.astype("<f2").tobytes(),
        scores.sounds.tobytes(),
    )


def _audio(text: str | None) -> AudioSummary | None:
    return AudioSummary.model_validate_json(text) if text else None


def _scores(
    notices: str,
    audio: str | None,
    windows: bytes,
    peaks: bytes,
    embeddings: bytes,
    classes: int,
    levels: bytes,
    sounds: bytes,
) -> FileScores:
    numbers = np.frombuffer(peaks, "<i4")
    return FileScores(
        notices=_NOTICES.validate_json(notices),
        audio=_audio(audio),
        windows=np.frombuffer(windows, window_type(classes)),
        peaks=numbers,
        embeddings=np.frombuffer(embeddings, "<f2").reshape(len(numbers), -1 if len(numbers) else 0),
        levels_db=np.frombuffer(levels, "<f2"),
        sounds=np.frombuffer(sounds, SOUND_TYPE),
    )


@contextmanager
def read_scan(folder: Path) -> Iterator[ScanDatabase]:
    """It may be written meanwhile."""
    path = folder / SCAN_FILE
    if not path.is_file():
        raise EarboneError("no_scan", f"{folder} holds no scan. Name the folder that `earbone scan --out` wrote.")
    with _refusing_faults(path), closing(open_database(path, "scan", _MIGRATIONS)) as database:
        yield ScanDatabase(database, folder)


@contextmanager
def write_scan(folder: Path) -> Iterator[ScanDatabase]:
    """Locked against a second writer for as long as it is open."""
    path = folder / SCAN_FILE
    with (
        _refusing_faults(path),
        locked(folder / ".scan.lock", patience_s=1),
        closing(open_database(path, "scan", _MIGRATIONS)) as database,
    ):
        scan = ScanDatabase(database, folder)
        try:
            yield scan
        finally:
            scan.commit()


@contextmanager
def _refusing_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        remedy = "Is another scan writing there?" if "locked" in str(error) else "Check the disk."
        raise EarboneError("scan_unwritable", f"Cannot use {path}: {error}. {remedy}") from error
