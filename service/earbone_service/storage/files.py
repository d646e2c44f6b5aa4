"""Writes files so that a reader finds the old one or the new one, and never a part."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

AddRows = Callable[[Iterable[Sequence[object]]], None]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the path's place."""
    draft = path.with_name(f".{path.name}")
    yield draft
    draft.replace(path)


@contextmanager
def replacing_text(path: Path) -> Iterator[TextIO]:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield file


@contextmanager
def replacing_table(path: Path, columns: Sequence[str]) -> Iterator[AddRows]:
    with replacing_text(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield writer.writerows
