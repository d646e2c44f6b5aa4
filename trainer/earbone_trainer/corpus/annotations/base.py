"""What the formats of annotation share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from earbone.spreadsheet import Record, Table, column_key
from earbone_trainer.corpus.annotations.recordings import Recordings
from earbone_trainer.corpus.rows import NO_COLUMN, Row

_LEAST_SPAN_S = 0.5  # a point label or a brief mark is widened to this


class Annotations(ABC):
    """One file of them."""

    marks_everything: ClassVar[bool] = True
    """Whether what the format leaves unmarked is background, unless the user says."""

    def __init__(self, path: Path, recordings: Recordings, label_column: str | None, problems: list[str]) -> None:
        self.path = path
        self._recordings = recordings
        self._label_column = label_column
        self.records = self._read(problems)

    @classmethod
    @abstractmethod
    def is_format_of(cls, lines: Sequence[str]) -> bool: ...

    @abstractmethod
    def _read(self, problems: list[str]) -> list[tuple[str, Record]]:
        """Each line's place and cells."""

    @abstractmethod
    def recording(self, record: Record) -> Path: ...

    @abstractmethod
    def rows(self, place: str, record: Record) -> list[Row]:
        """Its marks, or a row with no label that calls the recording background. Empty if the line is unsure."""

    def _label_columns(self, table: Table, usual: Sequence[str]) -> Sequence[str]:
        """The user's choice, or else the format's usual ones."""
        if self._label_column is None:
            return usual
        if self._label_column == NO_COLUMN:
            return ()
        if table.rows:
            table.require_column(self._label_column)
        return [column_key(self._label_column)]


def label_of(record: Record, columns: Sequence[str]) -> str:
    return next((record[column] for column in columns if record.get(column)), "")


def mark(place: str, path: Path, label: str, start_s: float, end_s: float) -> Row:
    if not 0 <= start_s <= end_s:
        raise ValueError("a mark must start at 0 s or later, and end after it starts")
    slack_s = max(0.0, _LEAST_SPAN_S - (end_s - start_s)) / 2
    return Row(place, path, label or None, start_s=max(0.0, start_s - slack_s), end_s=end_s + slack_s, is_mark=True)
