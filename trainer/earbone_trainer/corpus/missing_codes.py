"""Statistics programs write a missing rating as a number such as -99 or 999, which would stretch the whole scale."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from earbone.spreadsheet import numbers_among
from earbone_trainer.corpus.rows import Row

_CODE = re.compile(r"-1|-9|-?(77+|88+|99+[78]?)")
_FEWEST_OF_A_SCALE = 3


def missing_codes(values: Collection[float]) -> set[float]:
    """Those that lie further from the other values than these span, or apart below a scale that is not negative."""
    suspects = {value for value in values if _CODE.fullmatch(f"{value:.12g}")}
    scale = set(values) - suspects
    if len(scale) < _FEWEST_OF_A_SCALE:
        return set()
    lowest, highest = min(scale), max(scale)
    span = highest - lowest
    floor = lowest - span if lowest < 0 else min(0, lowest - 1)
    return {value for value in suspects if not floor <= value <= highest + span}


def without_missing_codes(rows: Sequence[Row], problems: list[str]) -> list[Row]:
    """For labels that are a scale. Only a test row may lack its label."""
    codes = missing_codes(numbers_among(row.label for row in rows if row.label))
    kept = []
    for row in rows:
        if codes.isdisjoint(numbers_among([row.label or ""])):
            kept.append(row)
        elif row.split == "test":
            kept.append(replace(row, label=None))
        else:
            cause = f"the label {row.label} is far from the others, like a code for a missing value"
            problems.append(f"{row.place}: {cause}. If it is a true value, add 0.001 to it.")
    return kept
