"""`scan.sqlite`: every file's scores, kept so that a scan can resume and be exported again."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from earbone.detection.track import Track
from earbone.errors import EarboneError
from earbone.grid import Grid
from earbone.result import AudioSummary, Notice
from earbone.target import SCORE_DECIMALS
from earbone_service.storage.database import open_locked

SCAN_FILE = "scan.sqlite"

_MIGRATIONS = [
    [
        "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE IF NOT EXISTS files (
            path BLOB PRIMARY KEY, stamp TEXT NOT NULL, status TEXT NOT NULL, notices TEXT NOT NULL, audio TEXT,
            windows BLOB NOT NULL, peaks BLOB NOT NULL, embeddings BLOB NOT NULL
        )""",
    ],
    ["ALTER TABLE files ADD COLUMN classes INTEGER NOT NULL DEFAULT 1"],
]
_COMMIT_EVERY_S = 1.0
_NOTICES = TypeAdapter(list[Notice])
_NOT_WHOLE = {"truncated", "damaged", "unreadable", "silence", "dead_channel"}


def window_type(classes: int) -> np.dtype[np.void]:
    return np.dtype([("score", "<f4", (classes,)), ("channel", "u1", (classes,)), ("analysed_s", "<f2")])


@dataclass(frozen=True)
class FileScores:
    """What a scan keeps of one file."""

    notices: list[Notice]
    """If the file failed, the cause."""
    audio: AudioSummary | None = None
    windows: NDArray[np.void] = field(default_factory=lambda: np.empty(0, window_type(1)))
    peaks: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """Those of the flattened (windows, classes) scores that could be an event's best."""
    embeddings: NDArray[np.float16] = field(default_factory=lambda: np.empty((0, 0), np.float16))
    """(peaks, dimensions)"""

    @classmethod
    def failure(cls, code: str, message: str) -> "FileScores":
        return cls([Notice(code=code, message=message)])

    @property
    def classes(self) -> int:
        return int(self.windows["score"].shape[1])

    @property
    def status(self) -> str:
        if self.audio is None:
            return "failed"
        return "partial" if any(notice.code in _NOT_WHOLE for notice in self.notices) else "ok"

    def track(self, grid: Grid) -> Track:
        start_s = np.arange(len(self.windows), dtype=np.float64) * grid.step_s
        end_s = np.minimum(start_s + grid.window_s, self.audio.duration_s if self.audio else 0)
        scores = self.windows["score"].astype(np.float64).round(SCORE_DECIMALS)
        return Track(start_s, end_s, scores, self.windows["channel"])

    def embedding(self, window: int, column: int) -> NDArray[np.float16]:
        """Empty if that score is no peak."""
        return np.ravel(self.embeddings[self.peaks == window * self.classes + column])


class ScanDatabase:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._committed_at = time.monotonic()

    @property
    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._database.execute("SELECT name, value FROM settings")}

    def require_settings(self, **settings: str) -> None:
        """Record what the scores depend on, or check it against what was recorded."""
        for name, recorded in self.settings.items():
            if name in settings and settings[name] != recorded:
                cause = f"This result was made with the {name} {recorded}, and cannot be mixed with {settings[name]}."
                raise EarboneError("mixed_scan", f"{cause} Use that {name} again, or another --out.")
        self.put_settings(**settings)

    def put_settings(self, **settings: object) -> None:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        self._database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def paths(self) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._database.execute("SELECT path FROM files ORDER BY path")]

    def is_done(self, path: str, stamp: str) -> bool:
        """A failure may have been a passing one, so it is tried again."""
        query = "SELECT 1 FROM files WHERE path = ? AND stamp = ? AND status != 'failed'"
        return bool(self._database.execute(query, (os.fsencode(path), stamp)).fetchone())

    def put(self, path: str, stamp: str, scores: FileScores) -> None:
        row = (
            os.fsencode(path),
            stamp,
            scores.status,
            _NOTICES.dump_json(scores.notices).decode(),
            scores.audio.model_dump_json() if scores.audio else None,
            scores.windows.tobytes(),
            scores.peaks.tobytes(),
            scores.embeddings.tobytes(),
            scores.classes,
        )
        self._database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        if time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self._database.commit()
            self._committed_at = time.monotonic()

    def get(self, path: str) -> FileScores:
        query = "SELECT notices, audio, windows, peaks, embeddings, classes FROM files WHERE path = ?"
        row = self._database.execute(query, (os.fsencode(path),)).fetchone()
        notices, audio, windows, peaks, embeddings, classes = row
        peaks = np.frombuffer(peaks, "<i4")
        return FileScores(
            notices=_NOTICES.validate_json(notices),
            audio=AudioSummary.model_validate_json(audio) if audio else None,
            windows=np.frombuffer(windows, window_type(classes)),
            peaks=peaks,
            embeddings=np.frombuffer(embeddings, "<f2").reshape(len(peaks), -1 if len(peaks) else 0),
        )


@contextmanager
def open_scan(folder: Path) -> Iterator[ScanDatabase]:
    """Locked against a second scan for as long as it is open."""
    path = folder / SCAN_FILE
    try:
        with closing(open_locked(path, "scan", _MIGRATIONS)) as database:
            try:
                yield ScanDatabase(database)
            finally:
                database.commit()
    except sqlite3.Error as error:
        remedy = "Is another scan writing there?" if "locked" in str(error) else "Check the disk."
        raise EarboneError("scan_unwritable", f"Cannot use {path}: {error}. {remedy}") from error
