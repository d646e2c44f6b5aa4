"""Figures by a column of the table, such as sex, age or device."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from earbone.bundle.manifest import Evaluation
from earbone.errors import DataError
from earbone.result import Notice, is_none
from earbone.spreadsheet import column_key, first_spellings, number
from earbone_trainer.corpus.clips import Item
from earbone_trainer.corpus.rows import WITHHELD, Row
from earbone_trainer.evaluation.metrics import Rows, evaluation_of, rows_by
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.evaluation.recordings.figures import RecordingFigures

_EMPTY = "(empty)"
_MOST_VALUES = 10
"""A column of numbers with more values than this is cut into quarters."""


class Measurement(Evaluation):
    """What `evaluate` and `crossval` give."""

    by: dict[str, dict[str, Evaluation]]
    """For each column that was asked for, the fused figures of each of its values."""
    notices: list[Notice]
    recordings: RecordingFigures | None = Field(None, exclude_if=is_none)
    """On annotated recordings."""


def require_columns(rows: Iterable[Row], columns: Sequence[str]) -> None:
    known = sorted({key for row in rows for key in row.cells if key})
    for column in columns:
        if column_key(column) not in known:
            raise DataError(f"The data has no column '{column}'. Its columns are: {', '.join(known) or 'none'}.")


def measure(
    predictions: Predictions[Item],
    title: str,
    columns: Sequence[str],
    notices: list[Notice],
    recordings: RecordingFigures | None = None,
) -> Measurement:
    by = slices_of(predictions, columns)
    return Measurement(**dict(evaluation_of(predictions, title)), by=by, notices=notices, recordings=recordings)


def slices_of(predictions: Predictions[Item], columns: Sequence[str]) -> dict[str, dict[str, Evaluation]]:
    fused_alone = replace(predictions, subsystems={}, refused=[])
    by = {}
    for column in columns:
        by_value = rows_by_column(predictions.clips, column)
        by[column] = {value: evaluation_of(fused_alone.select(rows), value) for value, rows in by_value.items()}
    return by


def rows_by_column(clips: Sequence[Item], column: str) -> dict[str, Rows]:
    """In order. Values that differ only in case are one."""
    cells = {clip: clip.row.cells.get(column_key(column), "") for clip in clips}
    values = [cell for cell in cells.values() if cell]
    stated = [value for value in values if value not in WITHHELD]
    names = _number_ranges(stated) or first_spellings(sorted(set(values)))
    members = rows_by(clips, lambda clip: names.get(cells[clip], _EMPTY))
    return {name: members[name] for name in dict.fromkeys([*names.values(), _EMPTY]) if name in members}


def _number_ranges(values: Sequence[str]) -> dict[str, str] | None:
    """Each value's range, from the lowest. None if they are not all numbers."""
    try:
        numbers = np.array([number(value) for value in values])
    except ValueError:
        return None
    edges = np.unique(numbers)
    if len(edges) > _MOST_VALUES:
        edges = np.quantile(numbers, [0.25, 0.5, 0.75])
    parts = np.searchsorted(edges, numbers)
    names: dict[str, str] = {}
    for part in np.unique(parts):
        lowest = numbers[parts == part].min()
        highest = numbers[parts == part].max()
        name = f"{lowest:g}" if lowest == highest else f"{lowest:g} to {highest:g}"
        names |= {value: name for value, own in zip(values, parts, strict=True) if own == part}
    return names
