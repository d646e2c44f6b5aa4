"""Label tables: a row for each clip."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from earbone.spans import SpanColumns
from earbone.spreadsheet import Record, column_key, find_file, first_spellings, read_table
from earbone_trainer.corpus.rows import SPLITS, WITHHELD, CorpusSource, Listing, Row
from earbone_trainer.corpus.speakers import grouped_by_speaker

SPLIT_NAMES = {
    **{name: name for name in SPLITS},
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "devel"),
    "training": "train",
    "testing": "test",
}


def label_table_columns(source: CorpusSource) -> tuple[str, str]:
    return "file", column_key(source.label_column or "label")


def read_label_table(path: Path, source: CorpusSource) -> Listing:
    listing = Listing()
    file_column, label_column = label_table_columns(source)
    table = read_table(path, (file_column, label_column), listing.problems)
    table.require_single([file_column, label_column, "split", "group", "cohort", "reviewed_class"])
    spans = SpanColumns.of(table)
    for place, record in table.records():
        try:
            listing.rows.append(_row(place, record, label_column, spans, source.audio or path.parent))
        except ValueError as error:
            listing.problems.append(f"{place}: {error}.")
        listing.synthetic |= is_synthetic(record)
    if "group" in table.keys:
        spellings = first_spellings(row.group for row in listing.rows if row.group)
        listing.rows = [replace(row, group=row.group and spellings[row.group]) for row in listing.rows]
    else:
        listing.rows = grouped_by_speaker(listing.rows, [key for key in table.keys if key != label_column])
    return listing


def is_synthetic(record: Mapping[str, str]) -> bool:
    return record.get("synthetic", "").casefold() == "true"


def _row(place: str, record: Record, label_column: str, spans: SpanColumns, folder: Path) -> Row:
    name, label, split = (record.get(column, "") for column in ("file", label_column, "split"))
    if not name:
        raise ValueError("no file is named")
    if split and split.casefold() not in SPLIT_NAMES:
        raise ValueError(f"the split '{split}' is not one of {', '.join(SPLITS)}")
    if label in WITHHELD and split.casefold() != "test":
        remedy = f". If '{label}' is a class, rename it" if label else ""
        raise ValueError(f"{name} has no label, which only a test row may lack{remedy}")
    start_s, end_s = spans.read(record)
    return Row(
        place=place,
        path=find_file(folder, name),
        label=_stated(label),
        split=SPLIT_NAMES.get(split.casefold()),
        group=record.get("group") or None,
        start_s=start_s,
        end_s=end_s,
        cohort=_stated(record.get("cohort", "")),
        reviewed_class=_stated(record.get("reviewed_class", "")),
        cells=record,
    )


def _stated(cell: str) -> str | None:
    return None if cell in WITHHELD else cell
