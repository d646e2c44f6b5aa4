"""Each class's presence in each hour of a site, beside the time that was really analysed.

Hours are counted from the Unix epoch.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from earbone.cells import label_cell
from earbone_service.results.verdicts import Call, Standing
from earbone_service.timeline.clock import iso
from earbone_service.timeline.survey import Effort, Survey

COLUMNS = (
    *("hour_utc", "analysed_s", "events", "event_s", "label"),
    *("confirmed", "rejected", "unreviewed", "confirmed_unflagged", "status", "level_db", "site"),
)

_HOUR_S = 3600
_LONGEST_LISTED_BREAK = 366 * 24
_PRECEDENCE: tuple[Standing, ...] = ("confirmed", "unreviewed", "rejected")


@dataclass
class Hour:
    started: Counter[Standing] = field(default_factory=Counter)
    unflagged: int = 0
    event_s: float = 0
    seconds: defaultdict[Standing, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def status(self) -> str:
        return next((standing for standing in _PRECEDENCE if self.seconds.get(standing)), "none")


class Presence:
    def __init__(self, site: str, effort: Effort, calls: Iterable[Call], classes: Sequence[str]) -> None:
        self.site = site
        hours, places = np.unique(effort.minutes // 60, return_inverse=True)
        self.analysed_s = dict(zip(hours.tolist(), np.bincount(places, effort.analysed_s).tolist(), strict=True))
        weights = np.where(np.isnan(effort.levels_db), 0, effort.analysed_s)
        totals = np.bincount(places, weights * np.nan_to_num(effort.levels_db))
        levels = zip(hours.tolist(), totals.tolist(), np.bincount(places, weights).tolist(), strict=True)
        self.levels_db = {hour: round(total / weight, 1) for hour, total, weight in levels if weight}
        self.hours = {label: defaultdict[int, Hour](Hour) for label in classes}
        for call in calls:
            self._add(call)

    def _add(self, call: Call) -> None:
        hours = self.hours[call.label]
        touched = range(int(call.start // _HOUR_S), math.ceil(call.end / _HOUR_S))
        first = hours[next((hour for hour in touched if hour in self.analysed_s), touched.start)]
        first.started[call.standing] += 1
        first.unflagged += not call.is_flagged
        for hour in touched:
            inside_s = min(call.end, (hour + 1) * _HOUR_S) - max(call.start, hour * _HOUR_S)
            hours[hour].seconds[call.standing] += inside_s
            hours[hour].event_s += inside_s if call.is_flagged else 0

    def rows(self) -> Iterator[tuple[object, ...]]:
        """An hour that was not monitored has no count, which is not a count of 0."""
        site = label_cell(self.site)
        for hour in self._listed_hours():
            hour_utc = iso(hour * _HOUR_S)
            for label, hours in self.hours.items():
                if hour not in self.analysed_s:
                    yield hour_utc, 0, None, None, label_cell(label), *[None] * 6, site
                    continue
                own = hours.get(hour) or _EMPTY
                detected = (round(self.analysed_s[hour], 1), own.started.total() - own.unflagged, round(own.event_s, 1))
                reviewed = (own.started["confirmed"], own.started["rejected"], own.started["unreviewed"], own.unflagged)
                yield hour_utc, *detected, label_cell(label), *reviewed, own.status, self.levels_db.get(hour), site

    def _listed_hours(self) -> Iterator[int]:
        for hour, following in pairwise([*self.analysed_s, math.inf]):
            yield from range(int(hour), int(following if following - hour <= _LONGEST_LISTED_BREAK else hour + 1))


_EMPTY = Hour()


def presence_by_site(survey: Survey, calls: Sequence[Call], classes: Sequence[str]) -> list[Presence]:
    return [
        Presence(survey.lines[line].site, effort, (call for call in calls if call.line == line), classes)
        for line, effort in survey.effort.items()
        if len(effort.minutes)
    ]
