"""What there is to review in a scan, and the orders to take it in."""

import heapq
import os
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbone.detection.events import find_events
from earbone.detection.track import Track
from earbone.grid import Grid
from earbone.parts import Floats
from earbone.result import Event
from earbone.target import EventTarget
from earbone_service.storage.reviews import Item
from earbone_service.storage.scans import ScanDatabase

Order = Literal["score", "uncertainty", "likeness", "unflagged"]

_LONGEST_S = 12  # of a longer event, only this much around its best window is shown and labelled
_MOST_UNFLAGGED = 500


class _Drawn(NamedTuple):
    rank: float
    """Random. Those of the lowest ranks are kept."""
    item: Item


class Items:
    """The events, and then windows drawn at random from outside each class's events."""

    def __init__(self, scan: ScanDatabase, grid: Grid, target: EventTarget) -> None:
        self.unflagged_windows = Counter[str]()
        events: list[Item] = []
        embeddings = []
        drawn: list[_Drawn] = []
        for path in scan.paths():
            scores = scan.get(path)
            if scores.audio is None:
                continue
            track = scores.track(grid)
            unflagged = ~np.isnan(track.scores)
            for event in find_events(track, target):
                column = target.positives.index(event.label)
                inside = track.overlapping(event.start_s, event.end_s)
                unflagged[inside, column] = False
                best = int(inside.start + np.nanargmax(track.scores[inside, column]))
                events.append(_event_item(path, event, float(track.start_s[best]), grid))
                embeddings.append(scores.embedding(best, column))
            self.unflagged_windows.update(dict(zip(target.positives, unflagged.sum(axis=0).tolist(), strict=True)))
            drawn += _draw(path, track, unflagged, target.positives)
            drawn = heapq.nsmallest(_MOST_UNFLAGGED, drawn, key=lambda one: one.rank)

        self.all = events + [one.item for one in drawn]
        self.events = len(events)
        self._scores = np.array([item.score for item in events])
        self._margins = self._scores - [target.class_thresholds[item.reviewed_class] for item in events]
        self._directions = _directions(embeddings)

    def ordered(self, order: Order, like: int | None) -> list[int]:
        if order == "unflagged":
            return list(range(self.events, len(self.all)))
        if order == "uncertainty":
            keys = self._margins
        elif order == "likeness" and like is not None and 0 <= like < self.events:
            keys = -(self._directions @ self._directions[like])
        else:
            keys = -self._scores
        return [*keys.argsort(kind="stable").tolist()]


def _event_item(path: str, event: Event, best_start_s: float, grid: Grid) -> Item:
    longest_s = max(_LONGEST_S, grid.window_s)
    start_s = event.start_s
    if event.end_s - event.start_s > longest_s:
        steps_before = (longest_s - grid.window_s) // (2 * grid.step_s)
        start_s = max(start_s, best_start_s - steps_before * grid.step_s)
    end_s = min(event.end_s, start_s + longest_s)
    return Item(path, start_s, end_s, event.channel, event.score, flagged=True, reviewed_class=event.label)


def _directions(embeddings: Sequence[NDArray[np.float16]]) -> Floats:
    """Centred unit vectors, whose products are cosine similarities. An embedding that the scan did not keep is 0."""
    directions = np.zeros((len(embeddings), max(map(len, embeddings), default=0)), np.float32)
    for row, embedding in zip(directions, embeddings, strict=True):
        row[: len(embedding)] = embedding
    if directions.size:
        directions -= directions.mean(axis=0)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-20
    return directions


def _draw(path: str, track: Track, unflagged: NDArray[np.bool_], classes: Sequence[str]) -> list[_Drawn]:
    """The ranks depend on the file alone, so a scan that has grown draws the same windows again."""
    ranks = np.random.default_rng(zlib.crc32(os.fsencode(path))).random(unflagged.shape)
    lowest = ranks[unflagged].argsort()[:_MOST_UNFLAGGED]
    drawn = []
    for window, column in np.argwhere(unflagged)[lowest].tolist():
        item = Item(
            path=path,
            start_s=track.start_s.item(window),
            end_s=track.end_s.item(window),
            channel=track.channels.item(window, column),
            score=track.scores.item(window, column),
            flagged=False,
            reviewed_class=classes[column],
        )
        drawn.append(_Drawn(ranks.item(window, column), item))
    return drawn
