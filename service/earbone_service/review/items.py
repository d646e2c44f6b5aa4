"""What there is to review in a scan, and the orders to take it in."""

import heapq
import os
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from earbone.grid import Grid
from earbone.result import Event
from earbone.scoring.events import Track, extend_events
from earbone_service.scan.ledger import Ledger
from earbone_service.scan.scores import FileScores

Order = Literal["score", "uncertainty", "likeness", "unflagged"]

_LONGEST_S = 12  # of a longer event, only this much around its best window is shown and labelled
_UNFLAGGED = 500


@dataclass(frozen=True, slots=True)
class Item:
    path: str
    start_s: float
    end_s: float
    channel: int
    score: float
    flagged: bool


class Items:
    """The events, and then windows drawn at random from the rest."""

    def __init__(self, ledger: Ledger, grid: Grid, threshold: float) -> None:
        self.all: list[Item] = []
        self.unflagged_windows = 0
        drawn: list[tuple[float, Item]] = []
        embeddings = []
        for path in ledger.paths():
            scores = ledger.get(path)
            track, outside = scores.track(grid), ~np.isnan(scores.windows["score"])
            for event in extend_events([], track, threshold):
                inside = slice(
                    track.end_s.searchsorted(event.start_s, "right"), track.start_s.searchsorted(event.end_s)
                )
                outside[inside], best = False, int(inside.start + np.nanargmax(track.scores[inside]))
                self.all.append(_around(path, event, track.start_s[best], grid))
                embeddings.append(_embedding(scores, best))
            self.unflagged_windows += int(outside.sum())
            drawn = heapq.nsmallest(_UNFLAGGED, drawn + _draw(path, track, outside), key=lambda pair: pair[0])
        self.events = len(self.all)
        self.all += [item for _, item in drawn]
        self._scores = np.array([item.score for item in self.all[: self.events]])
        self._directions = np.zeros((self.events, max(map(len, embeddings), default=0)), np.float32)
        for row, embedding in zip(self._directions, embeddings, strict=True):
            row[: len(embedding)] = embedding
        if self._directions.size:
            self._directions -= self._directions.mean(axis=0)
            self._directions /= np.linalg.norm(self._directions, axis=1, keepdims=True) + 1e-20

    def ordered(self, order: Order, like: int | None) -> list[int]:
        """Every event has reached the threshold, so the least certain ones are the lowest."""
        if order == "unflagged":
            return list(range(self.events, len(self.all)))
        keys = self._scores if order == "uncertainty" else -self._scores
        if order == "likeness" and like is not None and 0 <= like < self.events:
            keys = -(self._directions @ self._directions[like])
        return [*keys.argsort(kind="stable").tolist()]


def _around(path: str, event: Event, best_s: float, grid: Grid) -> Item:
    lead_s = max(0, _LONGEST_S - grid.window_s) // (2 * grid.step_s) * grid.step_s
    longest_s = max(_LONGEST_S, grid.window_s)
    start_s = event.start_s if event.end_s - event.start_s <= longest_s else max(event.start_s, float(best_s) - lead_s)
    return Item(path, start_s, min(event.end_s, start_s + longest_s), event.channel, event.score, flagged=True)


def _embedding(scores: FileScores, window: int) -> NDArray[np.float16]:
    """Empty if the scan kept none for it."""
    return np.ravel(scores.embeddings[scores.peaks == window])


def _draw(path: str, track: Track, outside: NDArray[np.bool_]) -> list[tuple[float, Item]]:
    """Each window has a lot that depends on its file alone, so a scan that has grown draws the same ones again."""
    lots, windows = np.random.default_rng(zlib.crc32(os.fsencode(path))).random(len(outside)), np.flatnonzero(outside)
    first = windows[lots[windows].argsort()[:_UNFLAGGED]]
    columns = (column[first].tolist() for column in (lots, *track))
    return [
        (lot, Item(path, start_s, end_s, channel, score, flagged=False))
        for lot, start_s, end_s, score, channel in zip(*columns, strict=True)
    ]
