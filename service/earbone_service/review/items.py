"""What there is to review in a scan: its events, and windows drawn at random from outside them."""

import heapq
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbone.detection.track import Track
from earbone.parts import Floats
from earbone.scans.database import read_scan
from earbone_service.results.scan_result import ScanResult
from earbone_service.storage.reviews import Item
from earbone_service.timeline.survey import Survey, SurveyEvent, SurveyFile

_LONGEST_S = 12  # of a longer event, only this much around its best window is shown and labelled
_MOST_UNFLAGGED = 500


class _Drawn(NamedTuple):
    rank: float
    """Random. Those of the lowest ranks are kept."""
    item: Item


@dataclass(frozen=True)
class Unflagged:
    items: list[Item]
    windows: Counter[str]
    """How many there were to draw from, for each class."""


def event_item(event: SurveyEvent, result: ScanResult) -> Item:
    grid = result.grid
    longest_s = max(_LONGEST_S, grid.window_s)
    path, start_s, start = event.path, event.start_s, event.start
    if event.end_s - event.start_s > longest_s:
        lead_s = (longest_s - grid.window_s) // (2 * grid.step_s) * grid.step_s
        if event.best - lead_s > event.start:
            path, start_s = event.best_path, max(0, event.best_s - lead_s)
            start = event.best - (event.best_s - start_s)
    end_s = round(start_s + min(event.end - start, longest_s), 3)
    digest = result.survey.files[path].digest
    return Item(path, start_s, end_s, event.channel, event.score, True, event.label, digest)


def directions_of(result: ScanResult) -> Floats:
    """For each event a centred unit vector, so that products are cosine similarities. 0 if the scan kept none."""
    embeddings = []
    with read_scan(result.folder) as scan:
        for path, events in groupby(result.survey.events, lambda event: event.best_path):
            file = result.survey.files[path]
            scores = scan.with_joins(scan.get(path), path, file.preceding, file.following, result.grid)
            for event in events:
                window = round(event.best_s / result.grid.step_s)
                embeddings.append(scores.embedding(window, result.target.positives.index(event.label)))
    directions = np.zeros((len(embeddings), max(map(len, embeddings), default=0)), np.float32)
    for row, embedding in zip(directions, embeddings, strict=True):
        row[: len(embedding)] = embedding
    if directions.size:
        directions -= directions.mean(axis=0)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20
    return directions


def draw_unflagged(result: ScanResult) -> Unflagged:
    """A watched site keeps no audio but that of its events, so it has none."""
    classes = result.target.positives
    windows = Counter[str]()
    drawn: list[_Drawn] = []
    files = [] if result.is_live else [file for file in result.survey.files.values() if file.counted_s]
    flagged = _flagged_spans(result.survey)
    with read_scan(result.folder) as scan:
        for file in files:
            scores = scan.with_joins(scan.get(file.path), file.path, file.preceding, file.following, result.grid)
            track = scores.track(result.grid)
            unflagged = ~np.isnan(track.scores)
            for label, start_s, end_s in flagged[file.path]:
                unflagged[track.overlapping(start_s, end_s), classes.index(label)] = False
            windows.update(dict(zip(classes, unflagged.sum(axis=0).tolist(), strict=True)))
            highest = drawn[-1].rank if len(drawn) == _MOST_UNFLAGGED else 1
            if more := _draw(file, track, unflagged, classes, highest):
                drawn = heapq.nsmallest(_MOST_UNFLAGGED, drawn + more, key=lambda one: one.rank)
    return Unflagged([one.item for one in drawn], windows)


def _flagged_spans(survey: Survey) -> defaultdict[str, list[tuple[str, float, float]]]:
    """Each event's label, start and end, as seen from every file whose windows can reach it."""
    spans = defaultdict(list)
    for event in survey.events:
        path = survey.files[event.path].preceding or event.path
        offset_s = 0 if path == event.path else survey.files[path].duration_s
        while event.end_s + offset_s > 0:
            spans[path].append((event.label, event.start_s + offset_s, event.end_s + offset_s))
            file = survey.files[path]
            if file.following is None:
                break
            path, offset_s = file.following, offset_s - file.duration_s
    return spans


def _draw(
    file: SurveyFile, track: Track, unflagged: NDArray[np.bool_], classes: Sequence[str], highest_rank: float
) -> list[_Drawn]:
    """The ranks depend on the file alone, so a scan that has grown draws the same windows again."""
    ranks = np.random.default_rng(zlib.crc32(os.fsencode(file.path))).random(unflagged.shape)
    eligible = unflagged & (ranks < highest_rank)
    lowest = ranks[eligible].argsort()[:_MOST_UNFLAGGED]
    drawn = []
    for window, column in np.argwhere(eligible)[lowest].tolist():
        item = Item(
            path=file.path,
            start_s=track.start_s.item(window),
            end_s=track.end_s.item(window),
            channel=track.channels.item(window, column),
            score=track.scores.item(window, column),
            flagged=False,
            reviewed_class=classes[column],
            digest=file.digest,
        )
        drawn.append(_Drawn(ranks.item(window, column), item))
    return drawn
