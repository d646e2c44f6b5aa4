"""The columns in which a table states a part of each file."""

import re
from dataclasses import dataclass
from typing import Self

from earbone.errors import DataError
from earbone.spreadsheet import Record, Table, number

_UNIT = r"_?(?:time)?_?\(?(?P<unit>s|secs?|seconds|ms|samples?|frames?|min)?\)?"
_START = re.compile(rf"(?:t_?|time_?)?(?:start|begin|onset){_UNIT}")
_END = re.compile(rf"(?:t_?|time_?)?(?:end|stop){_UNIT}")
_OFFSET = re.compile(rf"offset{_UNIT}")
_DURATION = re.compile(rf"(?:duration|dur|length){_UNIT}")
_SECONDS = (None, "s", "sec", "secs", "seconds")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")


@dataclass(frozen=True)
class SpanColumns:
    start: str | None
    end: str | None
    duration: str | None

    @classmethod
    def of(cls, table: Table) -> Self:
        start = _column(table, _START, "start_s")
        end = _column(table, _END, "end_s")
        duration = None
        if start and start.startswith("onset") and not end:
            end = _column(table, _OFFSET, "end_s")
        if not start and not end and {"offset", "duration"} <= set(table.keys):
            cause = f"In {table.path}, offset and duration could be a part of each file, or say where it was cut from."
            raise DataError(f"{cause} Rename offset to start_s for the first, and to source_offset for the second.")
        if start and not end:
            duration = _column(table, _DURATION, "duration_s")
        table.require_single([key for key in (start, end, duration) if key])
        return cls(start, end, duration)

    def read(self, record: Record) -> tuple[float, float | None]:
        """By default a file's start, and None for its end."""
        start_s = _seconds(record, self.start) or 0.0
        end_s = _seconds(record, self.end)
        if (duration_s := _seconds(record, self.duration)) is not None:
            end_s = start_s + duration_s
        if start_s < 0 or (end_s is not None and end_s <= start_s):
            raise ValueError("a span must start at 0 s or later, and end after it starts")
        return start_s, end_s


def _column(table: Table, pattern: re.Pattern[str], usual: str) -> str | None:
    if usual in table.keys:
        return usual
    found = [match for key in dict.fromkeys(table.keys) if (match := pattern.fullmatch(key))]
    found = [match for match in found if not any(_DATE.match(row.get(match[0], "")) for _, row in table.records())]
    if len(found) > 1 or (found and found[0]["unit"] not in _SECONDS):
        cause = f"{table.path} seems to give parts of files under {' and '.join(match[0] for match in found)}."
        raise DataError(f"{cause} Add a column {usual}, in seconds, or if they are no such thing rename them.")
    return found[0][0] if found else None


def _seconds(record: Record, column: str | None) -> float | None:
    if not column or not record.get(column):
        return None
    try:
        return number(record[column])
    except ValueError as error:
        raise ValueError(f"{column} is taken as seconds into the file, but {error}") from error
