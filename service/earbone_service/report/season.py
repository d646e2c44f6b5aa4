"""One class at one site, by the minute, the hour and the day.

A period is monitored if any of it was analysed. It is positive if a call overlaps one of its monitored minutes, and it
has the best standing among those calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from earbone.parts import Doubles
from earbone_service.report.local_time import Position, offsets_minutes
from earbone_service.report.precision import precision_of
from earbone_service.results.bouts import SurveyBout, bouts_of
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.verdicts import Call, Standing

Integers = NDArray[np.int64]

RANKS: dict[Standing, int] = {"rejected": 1, "unreviewed": 2, "confirmed": 3}
"""A period with no call has 0."""


@dataclass(frozen=True)
class Periods:
    """The monitored ones, in order."""

    keys: Integers
    first_minute: Integers
    """Its place among the season's minutes."""
    analysed_s: Doubles
    minutes: Integers
    confirmed_minutes: Integers
    unreviewed_minutes: Integers
    ranks: Integers
    levels_db: Doubles

    def count(self, standing: Standing) -> int:
        return int(np.sum(self.ranks == RANKS[standing]))

    def percent(self, minutes: Integers) -> Doubles:
        return np.asarray(100 * minutes / self.minutes)


@dataclass(frozen=True)
class Site:
    name: str
    result: ScanResult
    line: int
    zone: tzinfo
    position: Position | None
    calls: list[tuple[int, Call]]
    """Numbered as its scan's are."""

    @cached_property
    def offsets(self) -> Integers:
        """For each monitored minute, the zone's lead in minutes."""
        return offsets_minutes(self.result.survey.effort[self.line].minutes, self.zone)


class Season:
    def __init__(self, site: Site, label: str) -> None:
        self.site = site
        self.label = label
        self.effort = site.result.survey.effort[site.line]
        self.calls = [(number, call) for number, call in site.calls if call.label == label]
        minutes = self.effort.minutes
        self.local_minutes = minutes + site.offsets
        self._ranks = _ranks_of(minutes, [call for _, call in self.calls])
        self.precision = precision_of(site.result, label, self.calls)

        self.minutes = self._periods(minutes)
        self.hours = self._periods(minutes - self.local_minutes % 60)  # by their start, as one can come twice
        self.days = self._periods(self.local_minutes // 1440)
        self.diel = self._periods(self.local_minutes // 60 % 24)

    @cached_property
    def encounters(self) -> list[SurveyBout]:
        """Bouts of the calls that were not rejected."""
        return list(bouts_of(self.site.result, (pair for pair in self.calls if pair[1].standing != "rejected")))

    def _periods(self, keys: Integers) -> Periods:
        keys, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        ranks = np.zeros(len(keys), np.int64)
        np.maximum.at(ranks, places, self._ranks)
        weights = np.where(np.isnan(self.effort.levels_db), 0, self.effort.analysed_s)
        measured_s = np.bincount(places, weights)
        levels = np.bincount(places, weights * np.nan_to_num(self.effort.levels_db))
        return Periods(
            keys=keys,
            first_minute=firsts,
            analysed_s=np.bincount(places, self.effort.analysed_s).astype(float),
            minutes=np.bincount(places),
            confirmed_minutes=np.bincount(places[self._ranks == RANKS["confirmed"]], minlength=len(keys)),
            unreviewed_minutes=np.bincount(places[self._ranks == RANKS["unreviewed"]], minlength=len(keys)),
            ranks=ranks,
            levels_db=levels / np.where(measured_s > 0, measured_s, np.nan),
        )


def _ranks_of(minutes: Integers, calls: Sequence[Call]) -> Integers:
    """For each of these minutes, the best standing among the calls that overlap it."""
    ranks = np.zeros(len(minutes), np.int64)
    for standing, rank in RANKS.items():
        own = [call for call in calls if call.standing == standing]
        firsts = minutes.searchsorted(np.sort([call.start for call in own]) // 60)
        ends = minutes.searchsorted(np.sort([call.end for call in own]) / 60)
        changes = np.bincount(firsts, minlength=len(minutes) + 1) - np.bincount(ends, minlength=len(minutes) + 1)
        ranks[changes.cumsum()[:-1] > 0] = rank
    return ranks
