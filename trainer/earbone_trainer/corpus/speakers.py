"""Takes a table's speakers for its groups. A model that is measured on voices that it knows seems far too good."""

import re
from collections.abc import Sequence
from dataclasses import replace

from earbone.progress import say
from earbone.spreadsheet import first_spellings
from earbone_trainer.corpus.rows import WITHHELD, Row

_COLUMN = re.compile(r"(speaker|spk|talker|actor|participant|subject|subj|patient|person)(_?(id|code|name|number|no))?")
_FEWEST_SPEAKERS = 5  # fewer cannot be folded, and a column such as `patient` may say yes or no


def grouped_by_speaker(rows: Sequence[Row], columns: Sequence[str]) -> list[Row]:
    """For a table with no column `group`. If its splits share a speaker, they stay as they are."""
    candidates = {column: _speakers(rows, column) for column in columns if _COLUMN.fullmatch(column)}
    counts = {column: len(set(speakers) - {None}) for column, speakers in candidates.items()}
    if max(counts.values(), default=0) < _FEWEST_SPEAKERS:
        return list(rows)
    column = max(counts, key=counts.__getitem__)
    grouped = [replace(row, group=speaker) for row, speaker in zip(rows, candidates[column], strict=True)]
    first_splits: dict[str, str | None] = {}
    for row in grouped:
        if row.group and first_splits.setdefault(row.group, row.split) != row.split:
            say(f"{row.place}: {column} '{row.group}' is in two splits, so the figures do not hold for new speakers.")
            return list(rows)
    say(f"The column `{column}` gives the groups: no speaker is on both sides of a split or a fold.")
    return grouped


def _speakers(rows: Sequence[Row], column: str) -> list[str | None]:
    cells = [row.cells.get(column, "") for row in rows]
    spellings = first_spellings(cell for cell in cells if cell not in WITHHELD)
    return [spellings.get(cell) for cell in cells]
