"""Makes a scan's survey from its stored scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import earbone
from earbone.detection.bouts import BoutGrouper
from earbone.detection.events import find_events
from earbone.grid import Grid
from earbone.result import Event
from earbone.scans.database import ScanDatabase, StoredFile
from earbone.scans.file_scores import status_of
from earbone.target import EventTarget
from earbone_service.timeline.counting import Counted, counted_pieces
from earbone_service.timeline.lines import Line, Timeline
from earbone_service.timeline.overlaps import Piece, after_each_other
from earbone_service.timeline.survey import Effort, Survey, SurveyEvent, SurveyFile, SurveyLine

_CACHE_FILE = ".survey.npz"
_LEAST_ANALYSED_S = 0.05
_PAUSES_S = (5, 3 * 3600)  # of a duty cycle
_PART_OF_THE_SOUND = 0.1  # of the strength of an event's strongest second


class _Part(NamedTuple):
    """An event as far as one file has it."""

    on_line: Event
    piece: Piece
    start_s: float
    best_s: float
    sounds: NDArray[np.void]


def survey_of(scan: ScanDatabase, grid: Grid, target: EventTarget) -> Survey:
    """It is kept beside the scan until that changes."""
    path = scan.folder / _CACHE_FILE
    revision = scan.settings.get("revision")
    key = f"{earbone.__version__} {revision} {target.class_thresholds}"
    survey = Survey.load(path, key) if revision else None
    if survey is None:
        survey = make_survey(scan, grid, target)
        with suppress(OSError):  # a folder that cannot be written can still be reported on
            survey.save(path, key)
    return survey


def make_survey(scan: ScanDatabase, grid: Grid, target: EventTarget, first_path: str = "") -> Survey:
    timeline = Timeline(scan, grid, first_path)
    events: list[SurveyEvent] = []
    effort = {}
    lines_of_files = {}
    counted_s = defaultdict[str, float](float)
    copies = {}
    for number, line in enumerate(timeline.lines):
        parts: list[_Part] = []
        minutes = []
        for counted in counted_pieces(scan, line, timeline, grid):
            path = counted.piece.path
            parts += _parts(counted, target)
            minutes.append(_minutes(counted, grid))
            counted_s[path] += minutes[-1][1].sum()
            lines_of_files[path] = number
            if counted.copy_of:
                copies[path] = counted.copy_of
        events += (_event(own, number) for own in _joined(parts))
        if line.is_on_clock:
            effort[number] = _effort(np.concatenate(minutes, axis=1))

    files = {}
    for file in timeline.files:
        path = file.path
        files[path] = _file(file, timeline, copies.get(path))._replace(
            line=lines_of_files.get(path), counted_s=round(float(counted_s[path]), 3)
        )
    order = {path: place for place, path in enumerate(files)}
    events.sort(key=lambda event: (order[event.path], event.start_s, event.label))
    lines = [SurveyLine(line.site, line.is_on_clock, _pause_s(line)) for line in timeline.lines]
    return Survey(files, lines, events, effort)


def _file(file: StoredFile, timeline: Timeline, copy_of: str | None) -> SurveyFile:
    header = timeline.headers[file.path]
    timing = timeline.timings[file.path]
    notes = [notice.message for notice in file.notices]
    if timing.problem:
        notes.append(f"No clock time: {timing.problem}.")
    if copy_of:
        notes.append(f"The time that it shares with {copy_of} is counted there.")
    audio = file.audio
    return SurveyFile(
        path=file.path,
        status=status_of(audio, file.notices),
        duration_s=audio.duration_s if audio else header.unscored_s,
        analysed_s=audio.analysed_s if audio else 0,
        counted_s=0,
        sample_rate=audio.sample_rate if audio else None,
        channels=audio.channels if audio else None,
        notes=" ".join(notes),
        digest=header.digest,
        line=None,
        starts=timing.starts,
        clock_problem=timing.problem,
        preceding=timeline.previous_files.get(file.path),
        following=timeline.next_files.get(file.path),
    )


def _parts(counted: Counted, target: EventTarget) -> Iterator[_Part]:
    track = counted.track
    origin = counted.piece.origin
    sounds = counted.joined.sounds
    seconds = sounds["second"].astype(np.float64)  # as the times are, or each search would convert them all
    for event in find_events(track, target):
        inside = track.overlapping(event.start_s, event.end_s)
        best = inside.start + np.nanargmax(track.scores[inside, target.positives.index(event.label)])
        own = sounds[slice(*seconds.searchsorted([event.start_s, event.end_s]))]
        on_line = event.model_copy(update={"start_s": origin + event.start_s, "end_s": origin + event.end_s})
        yield _Part(on_line, counted.piece, event.start_s, track.start_s.item(best), own)


def _joined(parts: Sequence[_Part]) -> list[list[_Part]]:
    """Parts of one class that overlap or touch are one event."""
    grouper = BoutGrouper[Event](gap_s=0)
    events: list[list[_Part]] = []
    latest = {}
    for part in sorted(parts, key=lambda part: part.on_line.start_s):
        if grouper.add(part.on_line).first is part.on_line:
            events.append([])
            latest[part.on_line.label] = events[-1]
        latest[part.on_line.label].append(part)
    return events


def _event(parts: Sequence[_Part], line: int) -> SurveyEvent:
    first = parts[0]
    best = max(parts, key=lambda part: part.on_line.score)
    origin = first.piece.origin
    end_s = max(part.on_line.end_s for part in parts) - origin
    box, snr_db = _extent(parts, origin)
    return SurveyEvent(
        path=first.piece.path,
        start_s=first.start_s,
        end_s=round(end_s, 3),
        score=best.on_line.score,
        channel=best.on_line.channel,
        label=first.on_line.label,
        line=line,
        start=first.on_line.start_s,
        best_path=best.piece.path,
        best_s=best.best_s,
        best=best.piece.origin + best.best_s,
        box=box,
        snr_db=snr_db,
    )


def _extent(parts: Sequence[_Part], origin: float) -> tuple[tuple[float, float, float, float] | None, float | None]:
    """The box around the seconds in which much stands out, and the signal-to-noise ratio of the strongest."""
    sounds = []
    for part in parts:
        for second, _, start_s, end_s, low_hz, high_hz, snr_db, strength in part.sounds.tolist():
            second_s = part.piece.origin - origin + second
            sounds.append((strength, snr_db, second_s + start_s, second_s + end_s, low_hz, high_hz))
    if not sounds:
        return None, None
    strongest, snr_db, *_ = max(sounds)
    boxes = [box for strength, _, *box in sounds if strength >= _PART_OF_THE_SOUND * strongest]
    starts_s, ends_s, lows_hz, highs_hz = zip(*boxes, strict=True)
    return (round(min(starts_s), 3), round(max(ends_s), 3), round(min(lows_hz)), round(max(highs_hz))), round(snr_db, 1)


def _minutes(counted: Counted, grid: Grid) -> NDArray[np.float64]:
    """(4, minutes): each minute's number, its analysed seconds, and the sum and the count of its levels."""
    piece = counted.piece
    start = piece.origin + counted.from_s
    edges = np.arange(start // 60, piece.end // 60 + 2)
    edges_s = (edges * 60 - piece.origin).clip(counted.from_s, piece.to_s)
    analysed_s = np.diff(np.interp(edges_s, *counted.alone.effort(grid)))

    levels_db = counted.alone.levels_db.astype(np.float64)
    steps = np.ceil(edges_s / grid.step_s).clip(max=len(levels_db)).astype(int)
    totals = np.r_[0, np.nancumsum(levels_db)][steps]
    counts = np.r_[0, np.cumsum(~np.isnan(levels_db))][steps]
    return np.stack([edges[:-1], analysed_s, np.diff(totals), np.diff(counts)])


def _effort(by_piece: NDArray[np.float64]) -> Effort:
    minutes, places = np.unique(by_piece[0], return_inverse=True)
    analysed_s, totals, counts = (np.bincount(places, row) for row in by_piece[1:])
    levels_db = totals / np.where(counts > 0, counts, np.nan)
    kept = analysed_s >= _LEAST_ANALYSED_S
    return Effort(
        minutes[kept].astype(np.int64), analysed_s[kept].astype(np.float32), levels_db[kept].astype(np.float32)
    )


def _pause_s(line: Line) -> float:
    """The longest of the usual pauses, if most of the line's pauses are alike."""
    pauses_s = [later.start - earlier.end for earlier, later in after_each_other(line.pieces) if earlier]
    pauses_s = [pause_s for pause_s in pauses_s if pause_s > _PAUSES_S[0]]
    if not pauses_s:
        return 0
    ((minutes, _),) = Counter(round(pause_s / 60) for pause_s in pauses_s).most_common(1)
    usual = [pause_s for pause_s in pauses_s if abs(pause_s - 60 * minutes) <= 60]
    is_regular = len(usual) > max(1, len(pauses_s) / 2) or len(usual) == len(line.pieces) - 1
    return max(usual) if is_regular and max(usual) <= _PAUSES_S[1] else 0
