"""Writes a scan's tables from its stored scores. Each file is replaced whole."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from earbone.cells import file_cell, label_cell
from earbone.model import Model
from earbone.scoring.events import extend_events
from earbone.target import Classes
from earbone_service.clock import NameClock, iso
from earbone_service.format_names import Format
from earbone_service.formats import Writer
from earbone_service.scan import presence
from earbone_service.scan.archive import Recording
from earbone_service.scan.ledger import Ledger

OUTPUTS = ("events.csv", "files.csv", "bouts.csv", "presence.csv", "presence.png", "events.selections.txt")

_EVENT_COLUMNS = ("file", "start_s", "end_s", "score", "channel", "label", "start_utc", "end_utc")
_FILE_COLUMNS = (
    "file",
    "status",
    "analysed_s",
    "duration_s",
    "sample_rate",
    "channels",
    "events",
    "start_utc",
    "notes",
)
_BOUT_COLUMNS = ("start_utc", "end_utc", "file", "start_s", "duration_s", "events", "score")


@dataclass(frozen=True)
class View:
    """What can change without a new scan."""

    threshold: float
    bout_gap_s: float
    clock: NameClock


@dataclass
class _Bout:
    timeline: str
    """Empty for clock time. A file with none is a timeline of its own."""
    start: float
    end: float
    file: str
    start_s: float
    score: float
    events: int = 1


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    draft = path.with_name(f".{path.name}")
    with draft.open("wb") if mode == "wb" else draft.open("w", -1, "utf-8", "surrogateescape", "") as file:
        yield file
    draft.replace(path)


def export(ledger: Ledger, recordings: Sequence[Recording], model: Model, view: View, out: Path) -> Counter[str]:
    """Returns counts: of each status, of events, and of each reason for having no clock time."""
    assert isinstance(model.target, Classes)
    grid, label, counts = model.embedder.grid, model.target.labels[-1], Counter[str]()
    hours, bouts, raven = presence.Presence(grid), list[_Bout](), Writer(Format.RAVEN, model, windows=False)
    with ExitStack() as stack:

        def table(name: str, columns: Sequence[str]) -> Callable[[Iterable[Sequence[object]]], None]:
            writer = csv.writer(stack.enter_context(replacing(out / name)), lineterminator="\n")
            writer.writerow(columns)
            return writer.writerows

        add_events, add_files = table("events.csv", _EVENT_COLUMNS), table("files.csv", _FILE_COLUMNS)
        selections = stack.enter_context(replacing(out / "events.selections.txt"))
        selections.write(raven.header())
        for recording in recordings:
            scores, name, start = (
                ledger.get(recording.path),
                file_cell(recording.path),
                view.clock.start(recording.path),
            )
            events = extend_events([], scores.track(grid), view.threshold)
            notes = [notice.message for notice in scores.notices]
            if isinstance(start, str):
                notes.append(f"No clock time: {start}.")
                counts[start] += 1
                timeline, origin = name, 0.0
            else:
                hours.add(start, scores, events)
                timeline, origin = "", start
            for event in events:
                span = (origin + event.start_s, origin + event.end_s)
                times = (None, None) if timeline else map(iso, span)
                add_events([[name, event.start_s, event.end_s, event.score, event.channel, label_cell(label), *times]])
                bouts.append(_Bout(timeline, *span, name, event.start_s, event.score))
            sizes: Sequence[object] = (0, None, None, None, None)
            if audio := scores.audio:
                sizes = (audio.analysed_s, audio.duration_s, audio.sample_rate, audio.channels, len(events))
                selections.write(raven.raven_rows(recording.path, events, audio, label))
            add_files([[name, scores.status, *sizes, None if timeline else iso(origin), " ".join(notes)]])
            counts.update({scores.status: 1, "events": len(events)})
        table("bouts.csv", _BOUT_COLUMNS)(map(_bout_row, _joined(bouts, view.bout_gap_s)))
        table("presence.csv", presence.COLUMNS)(hours.rows())
    (out / "presence.png").unlink(missing_ok=True)
    if hours:
        with replacing(out / "presence.png", "wb") as image:
            hours.plot(image, label)
    return counts


def _joined(events: list[_Bout], gap_s: float) -> list[_Bout]:
    bouts: list[_Bout] = []
    for event in sorted(events, key=lambda event: (event.timeline, event.start)):
        if bouts and (bout := bouts[-1]).timeline == event.timeline and event.start - bout.end <= gap_s:
            bout.end, bout.score, bout.events = max(bout.end, event.end), max(bout.score, event.score), bout.events + 1
        else:
            bouts.append(event)
    return bouts


def _bout_row(bout: _Bout) -> list[object]:
    times = (None, None) if bout.timeline else (iso(bout.start), iso(bout.end))
    return [*times, bout.file, bout.start_s, round(bout.end - bout.start, 3), bout.events, bout.score]
