"""A review's labels as tables that the trainer reads."""

import os

from earbone.cells import file_cell, label_cell
from earbone.target import EventTarget, MultiLabel
from earbone_service.storage.files import replacing_table
from earbone_service.storage.reviews import Label, ReviewDatabase

LABELS_FILE = "labels.csv"

_GROUP_S = 600
_COLUMNS = (
    *("file", "label", "start_s", "end_s", "group", "tag"),
    *("source", "source_start_s", "channel", "score", "flagged", "reviewed_class"),
)


def write_tables(review: ReviewDatabase, target: EventTarget) -> None:
    with replacing_table(review.folder / LABELS_FILE, _COLUMNS) as add_rows:
        add_rows(_row(label, target) for label in review.labels if label.verdict != "unsure")
    with replacing_table(review.folder / "unsure.csv", _COLUMNS) as add_rows:
        add_rows(_row(label, target) for label in review.labels if label.verdict == "unsure")


def _row(label: Label, target: EventTarget) -> list[object]:
    item = label.item
    source = file_cell(os.fsencode(item.path).decode(errors="replace"))
    name = {"yes": item.reviewed_class, "no": target.negative, "unsure": "unsure"}[label.verdict]
    # "No ship" does not mean "no whale", so with many classes a row says which one it speaks of.
    reviewed_class = item.reviewed_class if isinstance(target, MultiLabel) else None
    return [
        label.file,
        label_cell(name),
        round(item.start_s - label.file_start_s, 3),
        round(item.end_s - label.file_start_s, 3),
        f"{source} from {item.start_s // _GROUP_S * _GROUP_S:.0f} s",
        label_cell(label.tag),
        source,
        item.start_s,
        item.channel,
        item.score,
        "yes" if item.flagged else "no",
        label_cell(reviewed_class),
    ]
