"""Raven's selection tables."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

from earbone.audio.blocks import Block
from earbone.audio.decode import decode
from earbone.errors import AudioError, DataError
from earbone.spreadsheet import Record, Table, column_key, number, read_table, starts_table
from earbone_trainer.corpus.annotations.base import Annotations, label_of, mark
from earbone_trainer.corpus.rows import NO_COLUMN, Row

_TIMES = ("begin_time_(s)", "end_time_(s)")
_OFFSET = "file_offset_(s)"
_LABELS = ("annotation", "species", "sound_type", "common_name", "label", "class", "call_type")
_NO_LABELS = {"selection", "view", "channel", "score", "confidence", "synthetic"}
_UNIT = re.compile(r"\((s|hz|db.*|u|bits|frames|samples|hz/ms)\)$")


class Raven(Annotations):
    """In a table over a sequence of files, Begin and End run across them all, and File Offset is the place in one."""

    @classmethod
    def is_format_of(cls, lines: Sequence[str]) -> bool:
        return starts_table(lines, _TIMES)

    def _read(self, problems: list[str]) -> list[tuple[str, Record]]:
        table = read_table(self.path, _TIMES, problems, raw_tabs=True)
        self._labels = self._label_columns(table, _LABELS)
        table.require_single([*_TIMES, _OFFSET, "begin_file", "begin_path", *self._labels])
        if self._label_column is None:
            _require_no_other_labels(table)
        return list(table.records())

    def recording(self, record: Record) -> Path:
        written = _written_file(record, "begin")
        if written and record.get(_OFFSET):
            return self._recordings.named(written, self.path)
        if written and self._recordings.named(written, self.path).stem not in self.path.name:
            raise ValueError("a table over several files needs the column File Offset (s). Add it in Raven")
        return self._recordings.beside(self.path)

    def rows(self, place: str, record: Record) -> list[Row]:
        path = self.recording(record)
        start_s, end_s = (number(record.get(column, "")) for column in _TIMES)
        spans = [(path, start_s, end_s)]
        if _written_file(record, "begin") and record.get(_OFFSET):
            offset_s = number(record[_OFFSET])
            next_file = self._next_file(record, start_s, end_s)
            spans = _spans_in_files(path, next_file, offset_s, offset_s + end_s - start_s)
        label = label_of(record, self._labels)
        return [replace(mark(place, own, label, *span), channel=_channel(record)) for own, *span in spans]

    def _next_file(self, record: Record, begin_s: float, end_s: float) -> Path | None:
        """The file that a mark runs into, as the table states it or as its other marks imply."""
        written = _written_file(record, "end")
        if not written:
            following = bisect_right(self._file_starts, begin_s, key=lambda start: start[0])
            if following == len(self._file_starts) or self._file_starts[following][0] >= end_s:
                return None
            written = self._file_starts[following][1]
        elif written in (record.get("begin_file"), record.get("begin_path")):
            return None
        if not record.get("end_path") and record.get("end_file") and record.get("begin_path"):
            written = str(PureWindowsPath(record["begin_path"]).parent / written)
        return self._recordings.named(written, self.path)

    @cached_property
    def _file_starts(self) -> list[tuple[float, str]]:
        """Where each file that has a mark starts in the sequence."""
        starts_s = {}
        for _, record in self.records:
            with suppress(ValueError, KeyError):  # the row is reported when its turn comes
                starts_s[_written_file(record, "begin")] = number(record[_TIMES[0]]) - number(record[_OFFSET])
        return sorted((start_s, written) for written, start_s in starts_s.items())


def _written_file(record: Record, edge: str) -> str:
    return record.get(f"{edge}_path") or record.get(f"{edge}_file", "")


def _spans_in_files(
    path: Path, next_file: Path | None, start_s: float, end_s: float
) -> list[tuple[Path, float, float]]:
    if next_file is not None and next_file != path:
        try:
            length_s = sum(block.duration_s for block in decode(path) if isinstance(block, Block))
        except AudioError as error:
            raise ValueError(f"{path.name}: {error.message.rstrip('.')}") from error
        if start_s < length_s < end_s:
            return [(path, start_s, length_s), (next_file, 0, end_s - length_s)]
    return [(path, start_s, end_s)]


def _channel(record: Record) -> int | None:
    written = record.get("channel")
    if not written:
        return None
    channel = number(written)
    if channel < 1 or channel % 1:
        raise ValueError(f"the channel is '{written}', and channels count from 1")
    return int(channel) - 1


def _require_no_other_labels(table: Table) -> None:
    """A mark with no label is the positive class. If it has text in a column of the user's own, that may be wrong."""
    unlabelled = [record for _, record in table.records() if not label_of(record, _LABELS)]
    doubtful = [
        name
        for name in table.header
        if _is_users_own(column_key(name)) and any(record.get(column_key(name)) for record in unlabelled)
    ]
    if doubtful:
        cause = f"{table.path} has marks with no label that we know of, but with text under {', '.join(doubtful)}."
        remedy = f"Name the labels' column with --label-column, or if there is none add --label-column {NO_COLUMN}."
        raise DataError(f"{cause} {remedy}")


def _is_users_own(key: str) -> bool:
    """Raven's measurements end in a unit, or are of a mark's beginning or end."""
    return bool(key) and key not in _NO_LABELS and not key.startswith(("begin_", "end_")) and not _UNIT.search(key)
