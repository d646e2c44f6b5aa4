"""Merges windows into events."""

import numpy as np

from earbone.result import Event
from earbone.scoring.windows import ScoredWindows
from earbone.target import Scores


def extend_events(events: list[Event], windows: ScoredWindows, scores: Scores, threshold: float) -> None:
    """Add the windows that reach the threshold on any channel of `scores` (channels, windows).

    Windows that overlap or touch make one event, which takes its best window's score and channel.
    """
    for index in np.flatnonzero((scores >= threshold).any(axis=0)):
        channel = int(np.nanargmax(scores[:, index]))
        start_s, end_s = float(windows.start_s[index]), float(windows.end_s[index])
        score = float(scores[channel, index])
        if not events or start_s > events[-1].end_s:
            events.append(Event(start_s=start_s, end_s=end_s, score=score, channel=channel + 1))
            continue
        event = events[-1]
        event.end_s = end_s
        if score > event.score:
            event.score, event.channel = score, channel + 1
