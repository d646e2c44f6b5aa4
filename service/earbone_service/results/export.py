"""Writes a scan's tables, with its review's verdicts. Each file is replaced whole."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from earbone.cells import file_cell, label_cell
from earbone.sqlite import locked
from earbone_service.formats.raven import RAVEN_COLUMNS, Selections
from earbone_service.results import presence
from earbone_service.results.bouts import bouts_of
from earbone_service.results.labels import write_label_tables
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.verdicts import Call, Verdicts
from earbone_service.storage.files import replacing
from earbone_service.storage.tables import refresh_table
from earbone_service.timeline.clock import iso
from earbone_service.timeline.survey import Survey

OUTPUTS = ("events.csv", "files.csv", "bouts.csv", "presence.csv", "presence.png", "events.selections.txt")

_EVENT_COLUMNS = (
    *("file", "start_s", "end_s", "score", "channel", "label", "start_utc", "end_utc"),
    *("verdict", "tag", "snr_db", "site"),
)
_FILE_COLUMNS = (
    *("file", "status", "analysed_s", "duration_s", "sample_rate", "channels"),
    *("events", "start_utc", "notes", "counted_s", "site"),
)
_BOUT_COLUMNS = (
    *("start_utc", "end_utc", "file", "start_s", "duration_s", "events", "score", "label"),
    *("confirmed", "rejected", "site"),
)
_SELECTION_COLUMNS = (*RAVEN_COLUMNS, "Verdict", "Tag", "SNR (dB)")
_PATIENCE_S = 600


def write_tables(result: ScanResult) -> None:
    out = result.folder
    survey = result.survey
    with locked(out / ".tables.lock", _PATIENCE_S):  # or one that read the labels earlier could finish later
        labels = result.reviews.labels()
        if result.reviews.exists:
            write_label_tables(result, labels)
        verdicts = result.verdicts(labels)
        calls = verdicts.calls()
        sites = presence.presence_by_site(survey, calls, result.target.positives)
        refresh_table(out / "events.csv", _EVENT_COLUMNS, _event_rows(survey, verdicts))
        refresh_table(out / "files.csv", _FILE_COLUMNS, _file_rows(survey))
        refresh_table(out / "bouts.csv", _BOUT_COLUMNS, _bout_rows(result, calls))
        refresh_table(out / "presence.csv", presence.COLUMNS, chain.from_iterable(site.rows() for site in sites))
        refresh_table(out / "events.selections.txt", _SELECTION_COLUMNS, _selection_rows(result, verdicts), "\t")


def write_picture(result: ScanResult) -> None:
    path = result.folder / "presence.png"
    sites = presence.presence_by_site(result.survey, result.verdicts().calls(), result.target.positives)
    if not sites:
        path.unlink(missing_ok=True)
        return
    from earbone_service.results.presence_plot import plot_presence  # matplotlib is slow to import

    with replacing(path) as draft:
        plot_presence(sites, draft)


def _utc(survey: Survey, line: int, *times: float) -> list[str | None]:
    return [iso(time) if survey.lines[line].is_on_clock else None for time in times]


def _site(survey: Survey, line: int | None) -> str:
    return "" if line is None else label_cell(survey.lines[line].site)


def _review_cells(verdicts: Verdicts, event: int) -> list[str]:
    label = verdicts.of_events.get(event)
    return [verdicts.word(event), label_cell(label.tag if label else None)]


def _event_rows(survey: Survey, verdicts: Verdicts) -> Iterator[list[object]]:
    for number, event in enumerate(survey.events):
        found = [file_cell(event.path), event.start_s, event.end_s, event.score, event.channel, label_cell(event.label)]
        times = _utc(survey, event.line, event.start, event.end)
        yield [*found, *times, *_review_cells(verdicts, number), event.snr_db, _site(survey, event.line)]


def _file_rows(survey: Survey) -> Iterator[list[object]]:
    events = Counter(event.path for event in survey.events)
    for file in survey.files.values():
        sizes: list[object] = [0, None, None, None, None]
        if file.line is not None:
            sizes = [file.analysed_s, file.duration_s, file.sample_rate, file.channels, events[file.path]]
        start = None if file.clock_problem else iso(file.time_of(0))
        yield [file_cell(file.path), file.status, *sizes, start, file.notes, file.counted_s, _site(survey, file.line)]


def _bout_rows(result: ScanResult, calls: Sequence[Call]) -> Iterator[list[object]]:
    survey = result.survey
    flagged = ((number, call) for number, call in enumerate(calls) if call.is_flagged)
    for line, number, bout, standings in bouts_of(result, flagged):
        first = survey.events[number]
        where = [*_utc(survey, line, first.start, bout.end_s), file_cell(first.path), first.start_s]
        what = [round(bout.end_s - first.start, 3), bout.events, bout.score, label_cell(first.label)]
        yield [*where, *what, standings["confirmed"], standings["rejected"], _site(survey, line)]


def _selection_rows(result: ScanResult, verdicts: Verdicts) -> Iterator[Sequence[object]]:
    survey = result.survey
    by_file = defaultdict(list)
    for number, event in enumerate(survey.events):
        by_file[event.path].append(number)
    selections = Selections()
    for file in survey.files.values():
        for number in by_file.get(file.path, ()):
            event = survey.events[number]
            top_hz = min(file.sample_rate or 0, result.grid.sample_rate) / 2
            start_s, end_s, *band_hz = event.box or (event.start_s, event.end_s, 0.0, top_hz)
            path, offset_s = file.path, start_s
            if file.following and start_s >= file.duration_s:
                path, offset_s = file.following, round(start_s - file.duration_s, 3)
            row = selections.row((start_s, end_s), band_hz, event.channel, path, offset_s, event.label, event.score)
            yield [*row, *_review_cells(verdicts, number), event.snr_db]
        selections.pass_file(file.duration_s)
