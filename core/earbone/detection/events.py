"""Merges windows into events.

Windows in which a class reaches its threshold, and that overlap or touch, are one event of that class. It takes the
score and the channel of its best window. Events of different classes may overlap.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from earbone.detection.track import Track
from earbone.result import Event
from earbone.target import EventTarget


class EventChanges(NamedTuple):
    ended: list[Event]
    started: list[Event]
    """As far as their first window."""


class EventDetector:
    """Takes a recording's windows in order, in pieces of any size, and ends each event as soon as that is certain."""

    def __init__(self, target: EventTarget) -> None:
        self._target = target
        self._labels = target.positives
        self._open: dict[str, Event] = {}

    def add(self, track: Track) -> EventChanges:
        changes = EventChanges(ended=[], started=[])
        windows, columns = np.nonzero(self._target.present(track.scores))
        hits = zip(
            columns.tolist(),
            track.start_s[windows].tolist(),
            track.end_s[windows].tolist(),
            track.scores[windows, columns].tolist(),
            track.channels[windows, columns].tolist(),
            strict=True,
        )
        for column, start_s, end_s, score, channel in hits:
            label = self._labels[column]
            event = self._open.get(label)
            if event is None or start_s > event.end_s:
                if event is not None:
                    changes.ended.append(event)
                event = Event(start_s=start_s, end_s=end_s, score=score, channel=channel, label=label)
                self._open[label] = event
                changes.started.append(event.model_copy())
                continue
            event.end_s = end_s
            if score > event.score:
                event.score = score
                event.channel = channel
        if len(track):
            changes.ended.extend(self._end_before(float(track.start_s[-1])))
        return changes

    def finish(self) -> list[Event]:
        """End the events that are still open."""
        return self._end_before(np.inf)

    def _end_before(self, latest_start_s: float) -> list[Event]:
        """Windows still to come start after this time, so they cannot touch an event that ends by then."""
        over = [label for label, event in self._open.items() if event.end_s <= latest_start_s]
        return [self._open.pop(label) for label in over]


def in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.start_s, event.label))


def find_events(track: Track, target: EventTarget) -> list[Event]:
    """Every event of a whole recording."""
    detector = EventDetector(target)
    ended = detector.add(track).ended
    return in_order([*ended, *detector.finish()])
