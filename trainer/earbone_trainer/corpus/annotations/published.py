"""The tables of Orcasound's Pod.Cast, Ketos and DCLDE. Each line names its recording."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from earbone.spreadsheet import Record, number, read_table, starts_table
from earbone_trainer.corpus.annotations.base import Annotations, label_of, mark
from earbone_trainer.corpus.rows import Row


class _Published(Annotations):
    columns: ClassVar[tuple[str, str, str]]
    """Of the recording, the start, and the end or the duration."""
    label_column: ClassVar[str] = "label"

    @classmethod
    def is_format_of(cls, lines: Sequence[str]) -> bool:
        return starts_table(lines, cls.columns)

    def _read(self, problems: list[str]) -> list[tuple[str, Record]]:
        table = read_table(self.path, self.columns, problems)
        self._labels = self._label_columns(table, [self.label_column])
        table.require_single([*self.columns, *self._labels])
        return list(table.records())

    def recording(self, record: Record) -> Path:
        return self._recordings.named(record.get(self.columns[0], ""), self.path)

    def _times_s(self, record: Record) -> tuple[float, float]:
        return number(record.get(self.columns[1], "")), number(record.get(self.columns[2], ""))

    def _mark(self, place: str, record: Record, start_s: float, end_s: float) -> Row:
        return mark(place, self.recording(record), label_of(record, self._labels), start_s, end_s)


class PodCast(_Published):
    columns = ("wav_filename", "start_time_s", "duration_s")

    def rows(self, place: str, record: Record) -> list[Row]:
        start_s, duration_s = self._times_s(record)
        group = record.get("data_source_id") or record.get("date") or None
        if start_s == duration_s == 0:  # the whole file is background
            return [Row(place, self.recording(record), None, group=group)]
        return [replace(self._mark(place, record, start_s, start_s + duration_s), group=group)]


class ShortPodCast(PodCast):
    columns = ("filename", "start", "duration_s")


class Ketos(_Published):
    columns = ("filename", "start", "end")

    def rows(self, place: str, record: Record) -> list[Row]:
        return [self._mark(place, record, *self._times_s(record))]


class Dclde(_Published):
    """The killer whale data of Palmer et al. 2025. A group is one provider's day."""

    columns = ("soundfile", "filebeginsec", "fileendsec")
    label_column = "classspecies"
    marks_everything = False

    def rows(self, place: str, record: Record) -> list[Row]:
        if record.get("kw_certain") in ("0", "0.0"):  # pandas writes a column that has gaps as floats
            return []
        day = record.get("utc", "").replace("T", " ").partition(" ")[0]
        group = f"{record.get('provider', '')} {day}".strip().casefold() or None
        if record.get("annotationlevel", "").casefold() == "file":
            return [Row(place, self.recording(record), label_of(record, self._labels), group=group, is_mark=True)]
        return [replace(self._mark(place, record, *self._times_s(record)), group=group)]
