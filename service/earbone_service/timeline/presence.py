"""Each class's presence in each hour, beside the time that was really analysed.

Hours are counted from the Unix epoch.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbone.cells import label_cell
from earbone.grid import Grid
from earbone.result import Event
from earbone_service.storage.scans import FileScores
from earbone_service.timeline.clock import iso

COLUMNS = ("hour_utc", "analysed_s", "events", "event_s", "label")

_HOUR_S = 3600


class Presence:
    def __init__(self, grid: Grid, classes: Sequence[str]) -> None:
        self._grid = grid
        self.analysed_s = defaultdict[int, float](float)
        self.event_s = {label: defaultdict[int, float](float) for label in classes}
        self._events = {label: Counter[int]() for label in classes}

    def add(self, start: float, scores: FileScores, events: Sequence[Event]) -> None:
        """A file that starts at this timestamp."""
        if scores.audio is None:
            return
        track = scores.track(self._grid)
        # Windows overlap, so each stands for the step that it begins, and the last for the rest.
        edges_s = np.r_[track.start_s, scores.audio.duration_s]
        analysed_share = scores.windows["analysed_s"] / (track.end_s - track.start_s)
        seconds = analysed_share * np.diff(edges_s)
        _spread(self.analysed_s, start + edges_s, seconds * scores.audio.analysed_s / seconds.sum())
        for event in events:
            span = start + np.array([event.start_s, event.end_s])
            self._events[event.label][int(span[0] // _HOUR_S)] += 1
            _spread(self.event_s[event.label], span, [event.end_s - event.start_s])

    @property
    def span(self) -> range:
        """From the first hour with a recording to the last."""
        return range(min(self.analysed_s), max(self.analysed_s) + 1) if self.analysed_s else range(0)

    def rows(self) -> Iterator[tuple[object, ...]]:
        """An hour that was not monitored has no count, which is not a count of 0."""
        for hour in self.span:
            hour_utc = iso(hour * _HOUR_S)
            analysed_s = round(self.analysed_s.get(hour, 0), 1)
            for label, events in self._events.items():
                if analysed_s:
                    event_s = round(self.event_s[label].get(hour, 0), 1)
                    yield hour_utc, analysed_s, events[hour], event_s, label_cell(label)
                else:
                    yield hour_utc, 0, None, None, label_cell(label)


def _spread(by_hour: defaultdict[int, float], edges: NDArray[np.float64], amounts: ArrayLike) -> None:
    """Add amounts that lie evenly between these timestamps to the hours that they fall in."""
    hours = np.arange(edges[0] // _HOUR_S, np.ceil(edges[-1] / _HOUR_S) + 1, dtype=int)
    totals = np.interp(hours * _HOUR_S, edges, np.r_[0, np.cumsum(amounts)])
    for hour, amount in zip(hours[:-1].tolist(), np.diff(totals).tolist(), strict=True):
        by_hour[hour] += amount
