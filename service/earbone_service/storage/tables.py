"""Tables that are written again and again. People annotate them in Raven or a spreadsheet, and save them in place."""

import zlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from earbone.cells import csv_text
from earbone.progress import say
from earbone_service.formats.names import printable
from earbone_service.storage.files import replace_text, replacing


def refresh_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    """A table that was changed since it was last written is kept under another name. One writer at a time."""
    content = csv_text(chain([columns], rows), separator).encode(errors="surrogateescape")
    record = path.with_name(f".{path.name}.crc")
    with replacing(path) as draft:
        draft.write_bytes(content)
        found = _checksum(path.read_bytes()) if path.exists() else ""
        if found and record.exists() and found not in record.read_text().split():
            _keep(path)
            found = ""
        replace_text(record, f"{found} {_checksum(content)}")  # the old one too, in case it cannot be replaced


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _keep(path: Path) -> None:
    kept = path.rename(path.with_name(f"edited-{datetime.now(UTC):%Y%m%dT%H%M%S_%fZ}-{path.name}"))
    say(printable(f"{path} had been edited. It is written anew, and your version is kept as {kept.name}."))
