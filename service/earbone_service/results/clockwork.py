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

_SHORTEST_PERIOD_S = 20
_LONGEST_PERIOD_S = 6 * 3600
_JITTER_S = 2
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
    """Of events that are this far apart."""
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
                f"{rhythm.pairs} unreviewed {label} events come {rhythm.period_s} s after another, where"
                f" {rhythm.by_chance} would by chance. They may be a machine's, such as a recorder's calibration tones"
                f" or its disk. One is at {example.start_s:g} s in {PurePath(example.path).name}."
            )


def rhythm_of(starts_s: Doubles) -> Rhythm | None:
    """From starts in order. A period counts if far more pairs have it than have those just above or below it."""
    if len(starts_s) <= _FEWEST_PAIRS:
        return None
    counts = _pairs_by_lag(starts_s)
    pairs = np.convolve(counts, np.ones(2 * _JITTER_S + 1), "same")
    periods_s = np.arange(_SHORTEST_PERIOD_S, _LONGEST_PERIOD_S + 1)
    flanks = sliding_window_view(pairs, _FLANK_S).mean(axis=1)
    clear_s = 2 * _JITTER_S + 1
    by_chance = np.maximum(flanks[periods_s - clear_s - _FLANK_S + 1], flanks[periods_s + clear_s])
    excess = pairs[periods_s] - by_chance
    is_period = excess >= np.maximum(2 * by_chance, _FEWEST_PAIRS + _LEAST_DEVIATIONS * np.sqrt(by_chance))
    if not is_period.any():
        return None
    first = int(np.argmax(is_period & (excess >= excess[is_period].max() / 2)))  # its multiples stand out too
    peak_s = periods_s[first : first + 2 * clear_s]
    place = first + int(np.argmax(pairs[peak_s] + counts[peak_s]))  # the middle of the peak
    period_s = int(periods_s[place])
    return Rhythm(period_s, int(pairs[period_s]), round(by_chance[place]), _most_regular(starts_s, period_s))


def _could_show_a_rhythm(event: SurveyEvent, survey: Survey) -> bool:
    file = survey.files[event.path]
    is_long_recording = bool(file.duration_s >= _SHORTEST_RECORDING_S or file.preceding or file.following)
    return is_long_recording and event.end_s - event.start_s <= _LONGEST_EVENT_S


def _pairs_by_lag(starts_s: Doubles) -> Doubles:
    """For each whole number of seconds."""
    counts = np.zeros(_LONGEST_PERIOD_S + _SHORTEST_PERIOD_S)
    for distance in range(1, min(_MOST_BETWEEN + 2, len(starts_s))):
        lags_s = np.rint(starts_s[distance:] - starts_s[:-distance]).astype(int)
        counts += np.bincount(lags_s[lags_s < len(counts)], minlength=len(counts))
    return counts


def _most_regular(starts_s: Doubles, period_s: int) -> int:
    """The event with the most others at the next few multiples of the period."""
    expected_s = starts_s[:, None] + period_s * np.arange(1, 9)
    is_met = starts_s.searchsorted(expected_s + _JITTER_S, "right") > starts_s.searchsorted(expected_s - _JITTER_S)
    return int(is_met.sum(axis=1).argmax())
