"""Presence for each hour, beside the time that was really analysed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import IO

import numpy as np

from earbone.grid import Grid
from earbone.result import Event
from earbone_service.clock import iso
from earbone_service.scan.scores import FileScores

COLUMNS = ("hour_utc", "analysed_s", "events", "event_s")

_HOUR_S = 3600
_MOST_DAYS = 20 * 366


class Presence:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._analysed_s: dict[int, float] = {}
        self._events: Counter[int] = Counter()
        self._event_s: dict[int, float] = {}

    def __bool__(self) -> bool:
        return bool(self._analysed_s)

    def add(self, start: float, scores: FileScores, events: Sequence[Event]) -> None:
        if scores.audio is None:
            return
        track = scores.track(self._grid)
        # Windows overlap, so each stands for the step that it begins, and the last for the rest.
        edges_s = np.r_[track.start_s, scores.audio.duration_s]
        seconds = scores.windows["analysed_s"] / (track.end_s - track.start_s) * np.diff(edges_s)
        _spread(self._analysed_s, start + edges_s, seconds * scores.audio.analysed_s / seconds.sum())
        for event in events:
            self._events[int((start + event.start_s) // _HOUR_S)] += 1
            _spread(self._event_s, start + np.array([event.start_s, event.end_s]), [event.end_s - event.start_s])

    def _hours(self) -> range:
        return range(min(self._analysed_s), max(self._analysed_s) + 1) if self else range(0)

    def rows(self) -> Iterator[tuple[object, ...]]:
        """An hour that was not monitored has no count, which is not a count of 0."""
        for hour in self._hours():
            if analysed_s := round(self._analysed_s.get(hour, 0), 1):
                yield iso(hour * _HOUR_S), analysed_s, self._events[hour], round(self._event_s.get(hour, 0), 1)
            else:
                yield iso(hour * _HOUR_S), 0, None, None

    def plot(self, file: IO[bytes], label: str) -> None:
        import matplotlib as mpl  # slow to import
        from matplotlib import colors, dates, patches
        from matplotlib.figure import Figure

        last_day = self._hours()[-1] // 24
        first_day = max(self._hours()[0] // 24, last_day - _MOST_DAYS)
        shares = np.full((last_day - first_day + 1) * 24, np.nan)
        for hour, analysed_s in self._analysed_s.items():
            if analysed_s >= 0.05 and hour >= first_day * 24:
                shares[hour - first_day * 24] = min(100, 100 * self._event_s.get(hour, 0) / analysed_s)
        figure = Figure((9, 4.5), layout="constrained")
        axes = figure.add_subplot(ylabel="Hour (UTC)", yticks=range(0, 25, 3), facecolor="#c9ced1")
        shades = colors.LinearSegmentedColormap.from_list("presence", ["#9bd3ea", "#05304a"]).with_extremes(under="w")
        days = [dates.date2num(datetime.fromtimestamp(day * 86_400, UTC)) for day in (first_day, last_day + 1)]
        norm = mpl.colors.Normalize(1e-6, max(1, np.nanmax(shares)))
        image = axes.imshow(
            shares.reshape(-1, 24).T,
            shades,
            norm,
            aspect="auto",
            origin="lower",
            extent=(days[0], days[1], 0, 24),
            interpolation="nearest",
        )
        axes.xaxis.set_major_locator(dates.DayLocator(interval=1 + (last_day - first_day) // 7))
        axes.xaxis.set_major_formatter(dates.DateFormatter("%Y-%m-%d"))
        figure.colorbar(image, label="Time in events, % of that analysed")
        keys = {"#c9ced1": "Not monitored", "w": f"No {label}".replace("$", r"\$")}
        handles = [patches.Patch(facecolor=colour, edgecolor="k", label=text) for colour, text in keys.items()]
        figure.legend(handles=handles, loc="outside upper left", ncols=2, frameon=False)
        figure.savefig(file, format="png", dpi=130)


def _spread(by_hour: dict[int, float], edges: np.ndarray, amounts: Sequence[float] | np.ndarray) -> None:
    """Add amounts that lie evenly between these timestamps to the hours that they fall in."""
    hours = np.arange(edges[0] // _HOUR_S, -(-edges[-1] // _HOUR_S) + 1, dtype=int)
    totals = np.interp(hours * _HOUR_S, edges, np.r_[0, np.cumsum(amounts)])
    for hour, amount in zip(hours.tolist(), np.diff(totals).tolist(), strict=False):
        by_hour[hour] = by_hour.get(hour, 0) + amount
