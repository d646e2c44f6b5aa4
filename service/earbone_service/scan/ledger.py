"""`scan.sqlite`: every file's scores, kept so that a scan can resume and be exported again."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from earbone.errors import EarboneError
from earbone.result import AudioSummary, Notice
from earbone_service.database import claim
from earbone_service.scan.archive import Recording
from earbone_service.scan.scores import WINDOW, FileScores

NAME = "scan.sqlite"

_FORMAT = 1
_COMMIT_EVERY_S = 1.0
_NOTICES = TypeAdapter(list[Notice])
_SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS files (
    path BLOB PRIMARY KEY, stamp TEXT NOT NULL, status TEXT NOT NULL, notices TEXT NOT NULL, audio TEXT,
    windows BLOB NOT NULL, peaks BLOB NOT NULL, embeddings BLOB NOT NULL
);
"""


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._committed = database, time.monotonic()

    @property
    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self._database.execute("SELECT name, value FROM settings")}

    def require(self, **settings: str) -> None:
        """Record what the scores depend on, or check it against what was recorded."""
        for name, recorded in self.settings.items():
            if recorded != settings.get(name, recorded):
                cause = f"This result was made with the {name} {recorded}, and cannot be mixed with {settings[name]}."
                raise EarboneError("mixed_scan", f"{cause} Use that {name} again, or another --out.")
        self.note(**settings)

    def note(self, **settings: object) -> None:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        self._database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    def paths(self) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._database.execute("SELECT path FROM files ORDER BY path")]

    def is_done(self, recording: Recording) -> bool:
        """A failure may have been a passing one, so it is tried again."""
        query = "SELECT 1 FROM files WHERE path = ? AND stamp = ? AND status != 'failed'"
        return bool(self._database.execute(query, (os.fsencode(recording.path), recording.stamp)).fetchone())

    def put(self, recording: Recording, scores: FileScores) -> None:
        texts = (_NOTICES.dump_json(scores.notices).decode(), scores.audio.model_dump_json() if scores.audio else None)
        arrays = (array.tobytes() for array in (scores.windows, scores.peaks, scores.embeddings))
        row = (os.fsencode(recording.path), recording.stamp, scores.status, *texts, *arrays)
        self._database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if time.monotonic() - self._committed > _COMMIT_EVERY_S:
            self._database.commit()
            self._committed = time.monotonic()

    def get(self, path: str) -> FileScores:
        query = "SELECT notices, audio, windows, peaks, embeddings FROM files WHERE path = ?"
        notices, audio, windows, peaks, embeddings = self._database.execute(query, (os.fsencode(path),)).fetchone()
        peaks = np.frombuffer(peaks, "<i4")
        return FileScores(
            notices=_NOTICES.validate_json(notices),
            audio=AudioSummary.model_validate_json(audio) if audio else None,
            windows=np.frombuffer(windows, WINDOW),
            peaks=peaks,
            embeddings=np.frombuffer(embeddings, "<f2").reshape(len(peaks), -1 if len(peaks) else 0),
        )


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Locked against a second scan for as long as it is open."""
    path = folder / NAME
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            claim(database, path, "scan", _SCHEMA, _FORMAT)
            try:
                yield Ledger(database)
            finally:
                database.commit()
    except sqlite3.Error as error:
        remedy = "Is another scan writing there?" if "locked" in str(error) else "Check the disk."
        raise EarboneError("scan_unwritable", f"Cannot use {path}: {error}. {remedy}") from error
