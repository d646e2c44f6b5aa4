"""Annotations of long recordings: Raven, Audacity and Pod.Cast. What they leave unmarked is background."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from earbone.spreadsheet import Record, has_columns, number, read_lines, read_records
from earbone_trainer.corpus.folders import audio_files
from earbone_trainer.corpus.rows import Listing, Row
from earbone_trainer.corpus.table import is_synthetic

_RAVEN = ("begin_time_(s)", "end_time_(s)")
_RAVEN_LABELS = ("annotation", "species", "sound_type", "common_name", "label", "class", "call_type")
_POD_CAST = (("wav_filename", "start_time_s", "duration_s"), ("filename", "start", "duration_s"))
_LEAST_SPAN_S = 0.5  # a point label or a brief mark is widened to this
_MARGIN_S = 0.5  # marks are loose, so background keeps this far from them


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _Recordings:
    """Finds recordings by name, since tables hold the paths of the annotator's machine."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.all = audio_files(folder)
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


def read_annotations(tables: Sequence[Path], audio: Path) -> Listing:
    """The marks, and then the gaps between them. A gap has no label, and a mark may have none."""
    listing = Listing()
    recordings = _Recordings(audio)
    stated = [row for table in tables for row in _read_table(table, recordings, listing)]
    first_rows: dict[Path, Row] = {}
    for row in stated:
        first_rows.setdefault(row.path, row)
    listing.rows = _without_repeats([row for row in stated if row.is_mark])
    marks = defaultdict(list)
    for row in listing.rows:
        marks[row.path].append(row)
    for path, first in first_rows.items():
        listing.rows += _gaps(first, marks[path])
    listing.unlisted = [path for path in recordings.all if path not in first_rows]
    return listing


def _read_table(table: Path, recordings: _Recordings, listing: Listing) -> list[Row]:
    """Its marks, and a row that is no mark for each recording that it calls background."""
    read_row, records = _reader(table, listing.problems)
    listed = list(records)
    if not listed:
        read_row = _empty_table_row
        listed = [(table.name, {})]
    rows = []
    for place, record in listed:
        listing.synthetic |= is_synthetic(record)
        try:
            rows.append(replace(read_row(place, record, table, recordings), cells=record))
        except ValueError as error:
            listing.problems.append(f"{place}: {error}.")
    return rows


def _without_repeats(marks: Sequence[Row]) -> list[Row]:
    """Raven lists a selection once for each view, and may label only one of those."""
    by_span: dict[tuple[object, ...], dict[str | None, Row]] = defaultdict(dict)
    for mark in marks:
        by_span[mark.path, mark.start_s, mark.end_s].setdefault(mark.label, mark)
    kept = []
    for by_label in by_span.values():
        labelled = [mark for mark in by_label.values() if mark.label]
        kept += labelled or list(by_label.values())
    return kept


_Reader = Callable[[str, Record, Path, _Recordings], Row]


def _reader(table: Path, problems: list[str]) -> tuple[_Reader, Iterator[tuple[str, Record]]]:
    if has_columns(table, _RAVEN):
        return _raven_row, read_records(table, _RAVEN, problems)
    for columns in _POD_CAST:
        if has_columns(table, columns):
            return _pod_cast_row, read_records(table, columns, problems)
    return _audacity_row, _audacity_records(table)


def _mark(place: str, path: Path, label: str, start_s: float, end_s: float) -> Row:
    if not 0 <= start_s <= end_s:
        raise ValueError("a mark must start at 0 s or later, and end after it starts")
    slack_s = max(0.0, _LEAST_SPAN_S - (end_s - start_s)) / 2
    return Row(place, path, label or None, start_s=max(0.0, start_s - slack_s), end_s=end_s + slack_s, is_mark=True)


def _empty_table_row(place: str, record: Record, table: Path, recordings: _Recordings) -> Row:
    return Row(place, recordings.beside(table), None)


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
    path = recordings.named(record.get("wav_filename") or record.get("filename", ""), table)
    start_s = number(record.get("start_time_s") or record.get("start", ""))
    duration_s = number(record.get("duration_s", ""))
    group = record.get("data_source_id") or record.get("date") or None
    if start_s == duration_s == 0:  # the whole file is background
        return Row(place, path, None, group=group)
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
    start_s = number(record["start"])
    end_s = number(record.get("end", ""))
    return _mark(place, recordings.beside(table), record.get("text", ""), start_s, end_s)


def _gaps(first: Row, marks: Sequence[Row]) -> Iterator[Row]:
    gap = Row(f"the background of {first.path.name}", first.path, None, group=first.group, is_gap=True)
    free_s = 0.0
    for mark in sorted(marks, key=lambda row: row.start_s):
        if mark.start_s - _MARGIN_S > free_s:
            yield replace(gap, start_s=free_s, end_s=mark.start_s - _MARGIN_S)
        free_s = max(free_s, (mark.end_s or 0) + _MARGIN_S)
    yield replace(gap, start_s=free_s)
