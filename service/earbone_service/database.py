"""What a scan's and a review's SQLite files have in common."""

import sqlite3
from pathlib import Path

from earbone.errors import EarboneError


def claim(database: sqlite3.Connection, path: Path, kind: str, schema: str, version: int) -> None:
    """Lock it for as long as it is open, refuse a newer format, and make its tables."""
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    if (found := database.execute("PRAGMA user_version").fetchone()[0]) > version:
        raise EarboneError(f"{kind}_too_new", f"{path} has format {found}, which is too new. Upgrade Earbone.")
    database.executescript(f"{schema} PRAGMA user_version = {version};")
