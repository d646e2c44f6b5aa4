"""From annotation files to rows: their marks, and the background between those."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earbone.progress import say
from earbone.spreadsheet import skim_lines
from earbone_trainer.corpus.annotations.audacity import Audacity
from earbone_trainer.corpus.annotations.base import Annotations
from earbone_trainer.corpus.annotations.published import Dclde, Ketos, PodCast, ShortPodCast
from earbone_trainer.corpus.annotations.raven import Raven
from earbone_trainer.corpus.annotations.recordings import MissingRecordingError, Recordings
from earbone_trainer.corpus.rows import CorpusSource, Listing, Row, rows_by_file
from earbone_trainer.corpus.table import is_synthetic

_FORMATS: list[type[Annotations]] = [Raven, PodCast, ShortPodCast, Ketos, Dclde, Audacity]
_MARGIN_S = 0.5  # marks are loose, so background keeps this far from them


@dataclass
class _Stated:
    """What one annotation file says."""

    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    partly_marked: set[Path] = field(default_factory=set)
    """Recordings that may have sounds beyond these marks."""
    unsure: int = 0


def format_of(path: Path) -> type[Annotations] | None:
    lines = skim_lines(path)
    return next((form for form in _FORMATS if form.is_format_of(lines)), None)


def read_annotations(tables: Sequence[Path], recordings: Recordings, source: CorpusSource) -> Listing:
    """The marks, and then the gaps between them. A gap has no label, and a mark may have none."""
    by_table = [_read_table(table, recordings, source) for table in tables]
    rows = [row for stated in by_table for row in stated.rows]
    partly_marked = {path for stated in by_table for path in stated.partly_marked}
    if unsure := sum(stated.unsure for stated in by_table):
        say(f"Leaving out {unsure} marks that their table calls uncertain.")

    listing = Listing(
        rows=_without_repeats([row for row in rows if row.is_mark]),
        problems=[problem for stated in by_table for problem in stated.problems],
        synthetic=any(is_synthetic(row.cells) for row in rows),
    )
    marks = rows_by_file(listing.rows)
    first_rows: dict[Path, Row] = {}
    for row in rows:
        first_rows.setdefault(row.path, row)
    for path, first in first_rows.items():
        if path not in partly_marked:
            listing.rows += _gaps(first, marks.get(path, []))
    listing.annotated = {path: path not in partly_marked for path in first_rows}
    listing.unlisted = [path for path in recordings.all if path not in first_rows and path not in partly_marked]
    return listing


def _read_table(path: Path, recordings: Recordings, source: CorpusSource) -> _Stated:
    """A line that cannot be used may mark a sound, so what is unmarked in its recording is then not background."""
    stated = _Stated()
    table = (format_of(path) or Audacity)(path, recordings, source.label_column, stated.problems)
    is_all_doubtful = bool(stated.problems)
    if not table.records and not stated.problems:
        try:
            stated.rows.append(Row(path.name, recordings.beside(path), None))
        except ValueError as error:
            stated.problems.append(f"{path.name}: {error}.")
    for place, record in table.records:
        recording = None
        try:
            recording = table.recording(record)
            rows = table.rows(place, record)
            stated.unsure += not rows
        except ValueError as error:
            stated.problems.append(f"{place}: {error}.")
            is_all_doubtful |= recording is None and not isinstance(error, MissingRecordingError)
            rows = []
        stated.rows += [replace(row, cells=record) for row in rows]
        if recording and not rows:
            stated.partly_marked.add(recording)

    marks_everything = table.marks_everything if source.unmarked is None else source.unmarked == "background"
    stated.partly_marked |= {
        row.path for row in stated.rows if is_all_doubtful or (row.is_mark and not marks_everything)
    }
    return stated


def _without_repeats(marks: Sequence[Row]) -> list[Row]:
    """Raven lists a selection once for each view, and may label only one of those."""
    by_span: dict[tuple[object, ...], dict[str | None, Row]] = defaultdict(dict)
    for mark in marks:
        by_span[mark.path, mark.channel, mark.start_s, mark.end_s].setdefault(mark.label, mark)
    kept = []
    for by_label in by_span.values():
        labelled = [mark for mark in by_label.values() if mark.label]
        kept += labelled or list(by_label.values())
    return kept


def _gaps(first: Row, marks: Sequence[Row]) -> Iterator[Row]:
    """Where no channel has a mark, since a sound on one is seldom absent from the others."""
    gap = Row(f"the background of {first.path.name}", first.path, None, group=first.group, is_gap=True)
    free_s = 0.0
    for mark in sorted(marks, key=lambda row: row.start_s):
        if mark.start_s - _MARGIN_S > free_s:
            yield replace(gap, start_s=free_s, end_s=mark.start_s - _MARGIN_S)
        free_s = max(free_s, (mark.end_s or math.inf) + _MARGIN_S)
    if free_s < math.inf:
        yield replace(gap, start_s=free_s)
