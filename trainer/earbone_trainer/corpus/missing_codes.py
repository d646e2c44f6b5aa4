"""Statistics programs write a missing rating as a number such as -99 or 999, which would stretch the whole scale."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from earbone.spreadsheet import numbers_among
from earbone_trainer.corpus.rows import Row

_CODE = re.compile(r"(-1|-9|-?(77+|88+|99+[78]?))(\.0)?")
_FEWEST_OF_A_SCALE = 3


def missing_codes(labels: Iterable[str]) -> set[str]:
    """Those that lie further from the other labels than these span, or far below a scale that is not negative."""
    distinct = set(labels)
    suspects = set(filter(_CODE.fullmatch, distinct))
    scale = set(numbers_among(distinct - suspects))
    if len(scale) < _FEWEST_OF_A_SCALE:
        return set()
    lowest, highest = min(scale), max(scale)
    span = highest - lowest
    floor = lowest - span if lowest < 0 else min(0, lowest - 1)
    return {label for label in suspects if not floor <= float(label) <= highest + span}


def without_missing_codes(rows: Sequence[Row], problems: list[str]) -> list[Row]:
    """For labels that are a scale. Only a test row may lack its label."""
    codes = missing_codes(row.label for row in rows if row.label)
    kept = []
    for row in rows:
        if row.label is None or row.label not in codes:
            kept.append(row)
        elif row.split == "test":
            kept.append(replace(row, label=None))
        else:
            cause = f"the label {row.label} is far from the others, like a code for a missing value"
            problems.append(f"{row.place}: {cause}. If it is a true value, write {float(row.label):.2f}.")
    return kept
