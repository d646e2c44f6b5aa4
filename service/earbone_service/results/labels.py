"""A review's labels as tables that the trainer reads."""

import os
from collections.abc import Sequence

from earbone.cells import file_cell, label_cell
from earbone.target import MultiLabel
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.verdicts import place_of
from earbone_service.storage.reviews import Label
from earbone_service.storage.tables import refresh_table
from earbone_service.timeline.clock import iso

LABELS_FILE = "labels.csv"

_GROUP_S = 600
_COLUMNS = (
    *("file", "label", "start_s", "end_s", "group", "tag"),
    *("source", "source_start_s", "channel", "score", "flagged", "reviewed_class", "start_utc", "end_utc"),
)


def write_label_tables(result: ScanResult, labels: Sequence[Label]) -> None:
    folder = result.reviews.folder
    refresh_table(
        folder / LABELS_FILE, _COLUMNS, (_row(label, result) for label in labels if label.verdict != "unsure")
    )
    refresh_table(
        folder / "unsure.csv", _COLUMNS, (_row(label, result) for label in labels if label.verdict == "unsure")
    )


def _row(label: Label, result: ScanResult) -> list[object]:
    item = label.item
    target = result.target
    source = file_cell(os.fsencode(item.path).decode(errors="replace"))
    name = {"yes": item.reviewed_class, "no": target.negative, "unsure": "unsure"}[label.verdict]
    # "No ship" does not mean "no whale", so with many classes a row says which one it speaks of.
    reviewed_class = item.reviewed_class if isinstance(target, MultiLabel) else None
    place = place_of(item, result.survey)
    is_on_clock = place and result.survey.lines[place.line].is_on_clock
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
        *([iso(place.start), iso(place.end)] if place and is_on_clock else [None, None]),
    ]
