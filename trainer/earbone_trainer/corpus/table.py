"""Label tables: a row for each clip."""

from pathlib import Path

from earbone.spreadsheet import Record, find_file, read_records, span_of
from earbone_trainer.corpus.rows import SPLITS, Listing, Row

COLUMNS = ("file", "label")
SPLIT_NAMES = {
    **{name: name for name in SPLITS},
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "devel"),
    "training": "train",
}
WITHHELD = ("", "?")


def read_label_table(path: Path, audio: Path | None) -> Listing:
    listing = Listing()
    for place, record in read_records(path, COLUMNS, listing.problems):
        try:
            listing.rows.append(_row(place, record, audio or path.parent))
        except ValueError as error:
            listing.problems.append(f"{place}: {error}.")
        listing.synthetic |= is_synthetic(record)
    return listing


def is_synthetic(record: Record) -> bool:
    return record.get("synthetic", "").casefold() == "true"


def _row(place: str, record: Record, folder: Path) -> Row:
    name, label, split = (record.get(column, "") for column in ("file", "label", "split"))
    if not name:
        raise ValueError("no file is named")
    if split and split.casefold() not in SPLIT_NAMES:
        raise ValueError(f"the split '{split}' is not one of {', '.join(SPLITS)}")
    if label in WITHHELD and split.casefold() != "test":
        raise ValueError(f"{name} has no label, which only a test row may lack")
    start_s, end_s = span_of(record)
    return Row(
        place=place,
        path=find_file(folder, name),
        label=None if label in WITHHELD else label,
        split=SPLIT_NAMES.get(split.casefold()),
        group=record.get("group", "").casefold() or None,
        start_s=start_s,
        end_s=end_s,
        cohort=record.get("cohort") or None,
        reviewed_class=record.get("reviewed_class") or None,
        cells=record,
    )
