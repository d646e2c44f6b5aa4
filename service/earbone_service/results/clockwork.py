"""Finds events that come by the clock. Animals do not keep time to the second, and a recorder's own noises do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbone.parts import Doubles
from earbone_service.results.verdicts import Call
from earbone_service.timeline.survey import Survey, SurveyEvent

_PERIODS_S = np.arange(20, 6 * 3600 + 1)
_MULTIPLES = np.arange(1, 17)  # a machine is flagged only now and then
_NEARLY_AS_GOOD = 0.7
_FEWEST_EVENTS = 10
_JITTER_S = 2
_PEAK_S = 2 * _JITTER_S + 1
_FLANK_S = 10
_MOST_BETWEEN = 50  # events between the two of a pair
_FEWEST_PAIRS = 12
_LEAST_DEVIATIONS = 8  # high, since thousands of periods are tried
# A duty cycle lends its own period to whatever fills its recordings, and to anything in very short ones.
_LONGEST_EVENT_S = 15
_SHORTEST_RECORDING_S = 30


class Rhythm(NamedTuple):
    period_s: int
    pairs: int
    """Of events that are a multiple of it apart."""
    by_chance: int
    example: int
    """The place of one of those events among the starts."""


def clockwork_warnings(survey: Survey, calls: Iterable[tuple[int, Call]]) -> Iterator[str]:
    """A sentence for each site and class with a rhythm. The calls are numbered as `Verdicts.calls` gives them."""
    suspects = defaultdict(list)
    for event in (survey.events[number] for number, call in calls if call.standing == "unreviewed"):
        if _could_show_a_rhythm(event, survey):
            suspects[event.line, event.label].append(event)
    for (_, label), events in suspects.items():
        events.sort(key=lambda event: event.start)
        if rhythm := rhythm_of(np.array([event.start for event in events])):
            example = events[rhythm.example]
            yield (
                f"Some {label} events keep to a period of {rhythm.period_s} s: {rhythm.pairs} pairs do, where"
                f" {rhythm.by_chance} would by chance. They may be a machine's, such as a recorder's calibration tones"
                f" or its disk. One is at {example.start_s:g} s in {PurePath(example.path).name}."
            )


def rhythm_of(starts_s: Doubles) -> Rhythm | None:
    """From starts in order. A period counts if far more pairs lie its multiples apart than a little more or less."""
    if len(starts_s) < _FEWEST_EVENTS:
        return None
    span_s = starts_s[-1] - starts_s[0]
    periods_s = _PERIODS_S[: _PERIODS_S.searchsorted(span_s / 2) + 1]
    lags_s = periods_s[:, None] * _MULTIPLES
    counts = _pairs_by_lag(starts_s, lags_s.max() + 2 * _FLANK_S)
    by_lag = np.convolve(counts, np.ones(_PEAK_S), "same")
    by_flank = sliding_window_view(by_lag, _FLANK_S).mean(axis=1)
    below = by_flank[lags_s - _PEAK_S - _FLANK_S + 1].sum(axis=1)
    above = by_flank[lags_s + _PEAK_S].sum(axis=1)
    by_chance = np.maximum(below, above)
    pairs = by_lag[lags_s].sum(axis=1)
    excess = pairs - by_chance
    least_excess = np.maximum(2 * by_chance, _FEWEST_PAIRS + _LEAST_DEVIATIONS * np.sqrt(by_chance))
    excess[excess < least_excess] = 0
    excess[by_lag[periods_s] == 0] = 0  # half of a true period has many of its multiples
    if not excess.any():
        return None
    best = np.argmax(excess >= _NEARLY_AS_GOOD * excess.max())  # the shortest, as its multiples do as well
    period_s = int(periods_s[best])
    return Rhythm(period_s, int(pairs[best]), round(by_chance[best]), _most_regular(starts_s, period_s))


def _could_show_a_rhythm(event: SurveyEvent, survey: Survey) -> bool:
    file = survey.files[event.path]
    is_long_recording = bool(file.duration_s >= _SHORTEST_RECORDING_S or file.preceding or file.following)
    return is_long_recording and event.end_s - event.start_s <= _LONGEST_EVENT_S


def _pairs_by_lag(starts_s: Doubles, longest_s: int) -> Doubles:
    """For each whole number of seconds."""
    counts = np.zeros(longest_s)
    for distance in range(1, min(_MOST_BETWEEN + 2, len(starts_s))):
        lags_s = np.rint(starts_s[distance:] - starts_s[:-distance]).astype(int)
        counts += np.bincount(lags_s[lags_s < len(counts)], minlength=len(counts))
    return counts


def _most_regular(starts_s: Doubles, period_s: int) -> int:
    """The event with the most others at the next few multiples of the period."""
    expected_s = starts_s[:, None] + period_s * _MULTIPLES
    is_met = starts_s.searchsorted(expected_s + _JITTER_S, "right") > starts_s.searchsorted(expected_s - _JITTER_S)
    return int(is_met.sum(axis=1).argmax())
