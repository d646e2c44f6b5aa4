"""Writes a scan's tables from its stored scores. Each file is replaced whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earbone.cells import file_cell, label_cell
from earbone.detection.bouts import Bout, group_bouts
from earbone.detection.events import find_events
from earbone.model import Model
from earbone.result import Event
from earbone.target import EventTarget
from earbone_service.formats.names import Format
from earbone_service.formats.writer import Writer
from earbone_service.storage.files import replacing, replacing_table, replacing_text
from earbone_service.storage.scans import FileScores, ScanDatabase
from earbone_service.timeline import presence
from earbone_service.timeline.clock import NameClock, iso

OUTPUTS = ("events.csv", "files.csv", "bouts.csv", "presence.csv", "presence.png", "events.selections.txt")

_EVENT_COLUMNS = ("file", "start_s", "end_s", "score", "channel", "label", "start_utc", "end_utc")
_FILE_COLUMNS = (
    *("file", "status", "analysed_s", "duration_s", "sample_rate", "channels"),
    *("events", "start_utc", "notes"),
)
_BOUT_COLUMNS = ("start_utc", "end_utc", "file", "start_s", "duration_s", "events", "score", "label")


@dataclass(frozen=True)
class ExportOptions:
    """What can change without a new scan."""

    target: EventTarget
    """With the thresholds to use."""
    bout_gap_s: float
    clock: NameClock


@dataclass
class Totals:
    events: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    without_clock: Counter[str] = field(default_factory=Counter)
    """Files that have no clock time, by the reason."""


class _PlacedEvent(Event):
    """Its times are timestamps if its file has a clock time, and otherwise count from the file's start."""

    file: str
    start_in_file_s: float
    has_clock: bool

    @classmethod
    def of(cls, event: Event, path: str, file_start: float | None) -> "_PlacedEvent":
        origin = file_start or 0.0
        return cls(
            start_s=origin + event.start_s,
            end_s=origin + event.end_s,
            score=event.score,
            channel=event.channel,
            label=event.label,
            file=path,
            start_in_file_s=event.start_s,
            has_clock=file_start is not None,
        )


def export(scan: ScanDatabase, paths: Sequence[str], model: Model, options: ExportOptions, out: Path) -> Totals:
    grid = model.embedder.grid
    totals = Totals()
    hours = presence.Presence(grid, options.target.positives)
    raven = Writer(Format.RAVEN, model, windows=False)
    on_clock: list[_PlacedEvent] = []
    bouts_without_clock: list[Bout[_PlacedEvent]] = []
    with (
        replacing_table(out / "events.csv", _EVENT_COLUMNS) as add_events,
        replacing_table(out / "files.csv", _FILE_COLUMNS) as add_files,
        replacing_text(out / "events.selections.txt") as selections,
    ):
        selections.write(raven.header())
        for path in paths:
            scores = scan.get(path)
            events = find_events(scores.track(grid), options.target)
            notes = [notice.message for notice in scores.notices]
            start = options.clock.start(path)
            if isinstance(start, str):
                notes.append(f"No clock time: {start}.")
                totals.without_clock[start] += 1
                file_start = None
                placed = [_PlacedEvent.of(event, path, file_start) for event in events]
                bouts_without_clock += group_bouts(placed, options.bout_gap_s)
            else:
                file_start = start
                hours.add(file_start, scores, events)
                on_clock += [_PlacedEvent.of(event, path, file_start) for event in events]
            add_events(_event_row(path, event, file_start) for event in events)
            add_files([_file_row(path, scores, len(events), file_start, notes)])
            if scores.audio:
                selections.write(raven.raven_rows(path, events, scores.audio))
            totals.statuses[scores.status] += 1
            totals.events += len(events)

    with replacing_table(out / "bouts.csv", _BOUT_COLUMNS) as add_bouts:
        add_bouts(map(_bout_row, group_bouts(on_clock, options.bout_gap_s) + bouts_without_clock))
    _write_presence(hours, out)
    return totals


def _write_presence(hours: presence.Presence, out: Path) -> None:
    with replacing_table(out / "presence.csv", presence.COLUMNS) as add_hours:
        add_hours(hours.rows())
    (out / "presence.png").unlink(missing_ok=True)
    if hours.span:
        from earbone_service.timeline.presence_plot import plot_presence  # matplotlib is slow to import

        with replacing(out / "presence.png") as draft:
            plot_presence(hours, draft)


def _utc(file_start: float | None, time_s: float) -> str | None:
    return None if file_start is None else iso(file_start + time_s)


def _event_row(path: str, event: Event, file_start: float | None) -> list[object]:
    times = [_utc(file_start, event.start_s), _utc(file_start, event.end_s)]
    return [file_cell(path), event.start_s, event.end_s, event.score, event.channel, label_cell(event.label), *times]


def _file_row(path: str, scores: FileScores, events: int, file_start: float | None, notes: list[str]) -> list[object]:
    sizes: list[object] = [0, None, None, None, None]
    if audio := scores.audio:
        sizes = [audio.analysed_s, audio.duration_s, audio.sample_rate, audio.channels, events]
    return [file_cell(path), scores.status, *sizes, _utc(file_start, 0), " ".join(notes)]


def _bout_row(bout: Bout[_PlacedEvent]) -> list[object]:
    first = bout.first
    times: list[object] = [iso(first.start_s), iso(bout.end_s)] if first.has_clock else [None, None]
    duration_s = round(bout.end_s - first.start_s, 3)
    label = label_cell(first.label)
    return [*times, file_cell(first.file), first.start_in_file_s, duration_s, bout.events, bout.score, label]
