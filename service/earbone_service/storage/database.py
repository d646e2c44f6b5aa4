"""Opens an SQLite file for one process alone, at today's format."""

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

from earbone.errors import EarboneError

Migration = Sequence[str]
"""The statements that lead from one format to the next. The first migration starts from an empty file."""


def open_locked(
    path: Path, kind: str, migrations: Sequence[Migration], parameters: Mapping[str, object] | None = None
) -> sqlite3.Connection:
    """It stays locked until it is closed. `parameters` are the named ones of the migrations' statements.

    Every migration that it lacks runs in one transaction, so an interruption leaves the old file whole.
    """
    database = sqlite3.connect(path, timeout=1, check_same_thread=False)
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        with database:
            database.execute("BEGIN EXCLUSIVE")
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > len(migrations):
                raise EarboneError(f"{kind}_too_new", f"{path} has format {found}, which is too new. Upgrade Earbone.")
            for new_format, statements in enumerate(migrations[found:], start=found + 1):
                for statement in statements:
                    database.execute(statement, parameters or {})
                database.execute(f"PRAGMA user_version = {new_format}")
    except BaseException:
        database.close()
        raise
    return database
