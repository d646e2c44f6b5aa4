"""Writes files so that a reader finds the old one or the new one, and never a part."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from earbone.cells import csv_text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the path's place."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", "surrogateescape", newline="")


def replace_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    replace_text(path, csv_text(chain([columns], rows)))
