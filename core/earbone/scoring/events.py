"""Merges windows into events."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbone.result import Event
from earbone.target import Scores


class Track(NamedTuple):
    """Windows with their score, which is NaN if they were not analysed, and its channel."""

    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    scores: Scores
    channels: NDArray[np.integer]


def extend_events(events: list[Event], track: Track, threshold: float) -> list[Event]:
    """Add the windows that reach the threshold.

    Windows that overlap or touch make one event, which takes its best window's score and channel.
    """
    reached = track.scores >= threshold
    for start_s, end_s, score, channel in zip(*(column[reached].tolist() for column in track), strict=True):
        if not events or start_s > events[-1].end_s:
            events.append(Event(start_s=start_s, end_s=end_s, score=score, channel=channel))
            continue
        event = events[-1]
        event.end_s = end_s
        if score > event.score:
            event.score, event.channel = score, channel
    return events
