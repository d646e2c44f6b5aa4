"""Deciding, events and bouts, against plain references."""

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

from earbone import ParameterError
from earbone.detection.bouts import BoutGrouper, group_bouts
from earbone.detection.events import EventDetector, find_events, in_order
from earbone.detection.track import Track
from earbone.result import Event
from earbone.target import MultiClass, MultiLabel, TwoClasses, Value, parse_threshold

SEA = MultiLabel(labels=("ship", "whale"), background="noise", thresholds={"ship": 0.9, "whale": 0.6})
SCORES = st.lists(
    st.tuples(*[st.sampled_from([0.1, 0.1, 0.1, 0.6, 0.7, 0.9, 0.95, np.nan])] * 2), min_size=1, max_size=40
)


def track_of(scores, step_s=1):
    start_s = np.arange(len(scores), dtype=float) * step_s
    return Track(start_s, start_s + 3, np.array(scores), np.arange(2 * len(scores)).reshape(-1, 2) + 1)


@given(scores=SCORES, step_s=st.sampled_from([1, 2, 3]))
def test_events_are_the_stretches_that_flagged_windows_cover(scores, step_s):
    track, expected = track_of(scores, step_s), []
    for column, (label, threshold) in enumerate(SEA.thresholds.items()):
        flagged = np.flatnonzero(track.scores[:, column] >= threshold)
        covered = np.zeros(len(scores) * step_s + 3, bool)
        for window in flagged:
            covered[window * step_s :][:3] = True
        for (seconds,) in scipy.ndimage.find_objects(scipy.ndimage.label(covered)[0]):
            inside = [window for window in flagged if seconds.start <= window * step_s < seconds.stop]
            best = max(inside, key=lambda window: scores[window][column])
            expected.append((seconds.start, label, seconds.stop, scores[best][column], track.channels[best, column]))
    assert [(e.start_s, e.label, e.end_s, e.score, e.channel) for e in find_events(track, SEA)] == sorted(expected)


@given(scores=SCORES)
def test_window_by_window_gives_the_same_events_as_soon_as_they_are_certain(scores):
    detector, started, ended = EventDetector(SEA), [], []
    for window in track_of(scores).each_window():
        changes = detector.add(window)
        assert all(event.end_s == window.start_s[0] for event in changes.ended)
        assert all(event.start_s == window.start_s[0] for event in changes.started)
        started += changes.started
        ended += changes.ended
    events = find_events(track_of(scores), SEA)
    assert in_order(ended + detector.finish()) == events
    assert [(event.start_s, event.label) for event in started] == [(event.start_s, event.label) for event in events]


def test_each_class_has_its_own_bouts():
    spans = [
        (0, 5, "whale"),
        (3, 100, "ship"),
        (15, 20, "whale"),
        (31, 35, "whale"),
        (10, 12, "ship"),
        (110, 120, "ship"),
    ]
    events = [Event(start_s=start, end_s=end, score=start / 200, channel=1, label=label) for start, end, label in spans]
    bouts = [(b.first.label, b.first.start_s, b.end_s, b.events, b.score) for b in group_bouts(events, gap_s=10)]
    assert bouts == [("whale", 0, 20, 2, 0.075), ("ship", 3, 120, 3, 0.55), ("whale", 31, 35, 1, 0.155)]
    grouper = BoutGrouper(gap_s=10)
    grouper.add(events[0])
    assert [grouper.starts_bout(event) for event in events[1:4]] == [True, False, True]


@pytest.mark.parametrize(
    ("target", "scores", "expected"),
    [
        (TwoClasses(labels=("no", "yes"), threshold=0.7), [0.7], ("yes", 0, 0.7)),
        (TwoClasses(labels=("no", "yes"), threshold=0.7), [0.699999], ("no", 0, 0.7)),
        (SEA, [0.85, 0.65], ("whale", 1, 0.6)),
        (SEA, [0.95, 0.65], ("ship", 0, 0.9)),
        (SEA, [0.85, 0.55], ("noise", 0, 0.9)),
        (MultiClass(labels=("a", "b", "c")), [0.3, 0.4, 0.3], ("b", 1, None)),
        (Value(lowest=1, highest=9), [4.5], (None, 0, None)),
    ],
)
def test_each_target_decides(target, scores, expected):
    assert target.decide(np.array(scores)) == expected


def test_a_threshold_is_for_every_class_or_for_those_named():
    assert SEA.with_threshold(parse_threshold(["0.2"])).thresholds == {"ship": 0.2, "whale": 0.2}
    assert SEA.with_threshold(parse_threshold(["whale=0.2"])).thresholds == {"ship": 0.9, "whale": 0.2}
    assert parse_threshold(["a=b=1"]) == {"a=b": 1}


@pytest.mark.parametrize(
    ("target", "texts", "cause"),
    [
        (SEA, ["orca=0.5"], "classes are: ship, whale"),
        (SEA, ["ship=2"], "from 0 to 1"),
        (SEA, ["ship"], "not a number"),
        (SEA, ["0.5", "ship=0.4"], "one threshold for all"),
        (Value(lowest=1, highest=9), ["0.5"], "takes no threshold"),
    ],
)
def test_a_threshold_that_means_nothing_is_refused(target, texts, cause):
    with pytest.raises(ParameterError, match=cause):
        target.with_threshold(parse_threshold(texts))
