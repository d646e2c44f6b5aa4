"""What `predict` and `embed` are to work on: files, folders, and a study's table."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from earbone.errors import DataError, ParameterError
from earbone.spans import SpanColumns
from earbone.spreadsheet import column_key, find_file, read_table
from earbone_service.archive.listing import audio_files_in
from earbone_service.formats.names import printable


@dataclass(frozen=True)
class InputFile:
    name: str
    """Its path, or - for standard input."""
    study_cells: Sequence[str] = ()
    span: tuple[float, float] | None = None

    @property
    def source(self) -> str | BinaryIO:
        return sys.stdin.buffer if self.name == "-" else self.name


@dataclass(frozen=True)
class Inputs:
    files: list[InputFile]
    study_columns: Sequence[str] = ()


def list_inputs(places: Sequence[str], table: Path | None = None) -> Inputs:
    """A table's rows come first, and then any of the other files that it does not list."""
    if not places and table is None:
        raise ParameterError("invalid_parameter", "Name audio files, a folder of them, or a table with --table.")
    names = [name for place in places for name in _files_at(place)]
    if table is None:
        return Inputs([InputFile(name) for name in names])
    study = _read_study(table, _Names(names))
    listed = {Path(file.name).resolve() for file in study.files}
    blanks = [""] * len(study.study_columns)
    unlisted = [InputFile(name, blanks) for name in names if Path(name).resolve() not in listed]
    if not study.files and not unlisted:
        raise DataError(f"{table} lists no audio.")
    return Inputs(study.files + unlisted, study.study_columns)


def warn(file: str, message: str) -> None:
    print(printable(f"{file}: {message}"), file=sys.stderr)


def _files_at(place: str) -> list[str]:
    return audio_files_in(place) if Path(place).is_dir() else [place]


class _Names:
    """The files that were named beside a table, which its cells may mean."""

    def __init__(self, names: Sequence[str]) -> None:
        self._by_last_part = defaultdict(list)
        for name in names:
            self._by_last_part[Path(name).name].append(name)

    def find(self, written: str, folder: Path) -> str:
        """The named file whose path ends as written, or else the path from the table's folder."""
        beside_table = find_file(folder, written)
        parts = PurePosixPath(written.replace("\\", "/")).parts
        same_name = self._by_last_part[beside_table.name]
        found = [name for name in same_name if Path(name).resolve() == beside_table.resolve()]
        found = found or [name for name in same_name if Path(name).parts[-len(parts) :] == parts]
        if len(set(found)) > 1:
            raise ValueError(f"'{written}' could be {found[0]} or {found[1]}. Write more of its path")
        return found[0] if found else str(beside_table)


def _read_study(path: Path, names: _Names) -> Inputs:
    problems: list[str] = []
    table = read_table(path, ("file",), problems)
    table.require_single(table.keys)
    spans = SpanColumns.of(table)
    passed = [index for index, name in enumerate(table.header) if name and column_key(name) != "file"]
    files = []
    for (place, record), (_, cells) in zip(table.records(), table.rows, strict=True):
        own_cells = [cells[index] if index < len(cells) else "" for index in passed]
        try:
            if not record.get("file"):
                raise ValueError("no file is named")
            files.append(InputFile(names.find(record["file"], path.parent), own_cells, _span(*spans.read(record))))
        except ValueError as error:
            problems.append(f"{place}: {error}.")
    if problems:
        raise DataError("\n  ".join([f"{path} cannot be used:", *problems]))
    return Inputs(files, [table.header[index] for index in passed])


def _span(start_s: float, end_s: float | None) -> tuple[float, float] | None:
    return None if start_s == 0 and end_s is None else (start_s, end_s or math.inf)
