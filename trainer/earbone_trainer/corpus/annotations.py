"""Annotations of long recordings: Raven, Audacity and Pod.Cast. What they leave unmarked is background."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from earbone_trainer.corpus.folders import audio_files
from earbone_trainer.corpus.rows import Listing, Row
from earbone_trainer.corpus.spreadsheet import Record, has_columns, number, read_lines, read_records

_RAVEN = ("begin_time_(s)", "end_time_(s)")
_RAVEN_LABELS = ("annotation", "species", "sound_type", "common_name", "label", "class", "call_type")
_POD_CAST = (("wav_filename", "start_time_s", "duration_s"), ("filename", "start", "duration_s"))
_LEAST_SPAN_S = 0.5  # a point label or a brief mark is widened to this
_MARGIN_S = 0.5  # marks are loose, so background keeps this far from them


@dataclass(frozen=True)
class Names:
    """The labels of an annotation with no text, and of the background."""

    event: str
    background: str


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _Recordings:
    """Finds recordings by name, since tables hold the paths of the annotator's machine."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.all = folder, audio_files(folder)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self.all:
            for name in {path.name, path.stem}:
                self._by_name[_key(name)].append(path)

    def named(self, written: str, near: Path) -> Path:
        name = PureWindowsPath(written).name
        found = self._by_name.get(_key(name), [])
        found = [path for path in found if path.parent == near.parent] or found
        if len(found) != 1:
            state = "several recordings" if found else "no recording"
            raise ValueError(f"{self.folder} holds {state} named '{name}' (--audio names another folder)")
        return found[0]

    def beside(self, table: Path) -> Path:
        """The recording that a table is named after, as in `rec.Table.1.selections.txt`."""
        name = table.stem
        while _key(name) not in self._by_name and "." in name:
            name = name.rpartition(".")[0]
        return self.named(name, table)


def is_annotation(path: Path) -> bool:
    if any(has_columns(path, columns) for columns in (_RAVEN, *_POD_CAST)):
        return True
    lines = [line for line in read_lines(path) if line.strip()]
    return any(re.match(r'[\d.," ]+\t[\d.," ]+(\t|$)', line) for line in lines[:10])


def read_annotations(tables: Sequence[Path], audio: Path, names: Names) -> Listing:
    listing, recordings = Listing(), _Recordings(audio)
    reviewed: dict[Path, Row] = {}
    for table in tables:
        read, records = _reader(table, listing.problems)
        listed = list(records)
        for place, record in listed or [(table.name, {})]:  # an empty table says that its recording is background
            try:
                row = read(place, record, table, recordings) if listed else Row(place, recordings.beside(table), "")
            except ValueError as error:
                listing.problems.append(f"{place}: {error}.")
                continue
            reviewed.setdefault(row.path, row)
            if row.end_s is not None:
                listing.rows.append(replace(row, label=row.label or names.event))
    # Raven lists a selection once for each view.
    marks = list({replace(row, place=""): row for row in reversed(listing.rows)}.values())[::-1]
    by_file = defaultdict(list)
    for row in marks:
        by_file[row.path].append(row)
    listing.rows = marks + [gap for path, row in reviewed.items() for gap in _gaps(row, by_file[path], names)]
    listing.unlisted = [path for path in recordings.all if path not in reviewed]
    return listing


_Reader = Callable[[str, Record, Path, _Recordings], Row]


def _reader(table: Path, problems: list[str]) -> tuple[_Reader, Iterator[tuple[str, Record]]]:
    for columns, read in ((_RAVEN, _raven_row), *((columns, _pod_cast_row) for columns in _POD_CAST)):
        if has_columns(table, columns):
            return read, read_records(table, columns, problems)
    return _audacity_row, _audacity_records(table)


def _mark(place: str, path: Path, label: str, start_s: float, end_s: float) -> Row:
    if not 0 <= start_s <= end_s:
        raise ValueError("a mark must start at 0 s or later, and end after it starts")
    slack_s = max(0.0, _LEAST_SPAN_S - (end_s - start_s)) / 2
    return Row(place, path, label, start_s=max(0.0, start_s - slack_s), end_s=end_s + slack_s, is_mark=True)


def _raven_row(place: str, record: Record, table: Path, recordings: _Recordings) -> Row:
    begin_s, end_s = (number(record.get(column, "")) for column in _RAVEN)
    label = next((record[column] for column in _RAVEN_LABELS if record.get(column)), "")
    written = record.get("begin_file") or record.get("begin_path")
    if written and record.get("file_offset_(s)"):  # Begin and End run across the whole sequence of files
        offset_s = number(record["file_offset_(s)"])
        return _mark(place, recordings.named(written, table), label, offset_s, offset_s + end_s - begin_s)
    if written and recordings.named(written, table).stem not in table.name:
        raise ValueError("a table over several files needs the column File Offset (s). Add it in Raven")
    return _mark(place, recordings.beside(table), label, begin_s, end_s)


def _pod_cast_row(place: str, record: Record, table: Path, recordings: _Recordings) -> Row:
    name, start, duration = (
        record.get(first) or record.get(second, "") for first, second in zip(*_POD_CAST, strict=True)
    )
    path, start_s, duration_s = recordings.named(name, table), number(start), number(duration)
    group = record.get("data_source_id") or record.get("date") or None
    if start_s == duration_s == 0:  # the whole file is background
        return Row(place, path, "", group=group)
    return replace(_mark(place, path, record.get("label", ""), start_s, start_s + duration_s), group=group)


def _audacity_records(table: Path) -> Iterator[tuple[str, Record]]:
    """Without the lines that hold a frequency range, or a header."""
    lines = [(index, line) for index, line in enumerate(read_lines(table), start=1) if line.strip()]
    for index, line in lines:
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        is_header = index == lines[0][0] and not re.search(r"\d", "".join(cells[:2]))
        if cells[0] != "\\" and not is_header:
            yield f"{table.name} line {index}", dict(zip(("start", "end", "text"), cells, strict=False))


def _audacity_row(place: str, record: Record, table: Path, recordings: _Recordings) -> Row:
    start_s, end_s = number(record["start"]), number(record.get("end", ""))
    return _mark(place, recordings.beside(table), record.get("text", ""), start_s, end_s)


def _gaps(first: Row, marks: Sequence[Row], names: Names) -> Iterator[Row]:
    gap = Row(f"the background of {first.path.name}", first.path, names.background, group=first.group, is_gap=True)
    free_s = 0.0
    for mark in sorted(marks, key=lambda row: row.start_s):
        if mark.start_s - _MARGIN_S > free_s:
            yield replace(gap, start_s=free_s, end_s=mark.start_s - _MARGIN_S)
        free_s = max(free_s, (mark.end_s or 0) + _MARGIN_S)
    yield replace(gap, start_s=free_s)
