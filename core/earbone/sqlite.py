"""Opens an SQLite file at today's format."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from earbone.errors import EarboneError

Migration = Sequence[str]
"""The statements that lead from one format to the next. The first migration starts from an empty file."""

_PATIENCE_S = 60


def open_database(
    path: Path, kind: str, migrations: Sequence[Migration], parameters: Mapping[str, object] | None = None
) -> sqlite3.Connection:
    """Other processes may have it open too. `parameters` are the named ones of the migrations' statements.

    Every migration that it lacks runs in one transaction, so an interruption leaves the old file whole.
    """
    database = sqlite3.connect(path, timeout=_PATIENCE_S, check_same_thread=False)
    try:
        database.execute("PRAGMA cache_spill = OFF")  # a spill would shut readers out until the commit
        if _format_of(database) != len(migrations):
            with database:
                database.execute("BEGIN IMMEDIATE")
                found = _format_of(database)
                if found > len(migrations):
                    cause = f"{path} has format {found}, which is too new."
                    raise EarboneError(f"{kind}_too_new", f"{cause} Upgrade Earbone.")
                for statements in migrations[found:]:
                    for statement in statements:
                        database.execute(statement, parameters or {})
                database.execute(f"PRAGMA user_version = {len(migrations)}")
    except BaseException:
        database.close()
        raise
    return database


def _format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def locked(path: Path, patience_s: float) -> Iterator[None]:
    """A lock between processes, on any system, which ends with its process. The file stays empty."""
    with closing(sqlite3.connect(path, timeout=patience_s, check_same_thread=False)) as lock:
        lock.execute("PRAGMA journal_mode = MEMORY")
        lock.execute("BEGIN EXCLUSIVE")
        yield
