"""Groups events into bouts: events of one class that are no more than a gap apart.

The events' times may count from anywhere, such as a file's start or the Unix epoch, as long as they all do alike.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from earbone.result import Event


class BareEvent(NamedTuple):
    """All that a bout needs of an event. A season has a million, and these are far quicker to make."""

    start_s: float
    end_s: float
    score: float
    label: str


AnyEvent = TypeVar("AnyEvent", bound=Event | BareEvent)


@dataclass
class Bout(Generic[AnyEvent]):
    first: AnyEvent
    end_s: float
    score: float
    """That of its best event."""
    events: int = 1


class BoutGrouper(Generic[AnyEvent]):
    """Takes each class's events in the order of their starts, and keeps only its latest bout."""

    def __init__(self, gap_s: float) -> None:
        self._gap_s = gap_s
        self._latest: dict[str, Bout[AnyEvent]] = {}

    def starts_bout(self, event: AnyEvent) -> bool:
        """Only its start counts, so it need not have ended."""
        bout = self._latest.get(event.label)
        return bout is None or event.start_s - bout.end_s > self._gap_s

    def add(self, event: AnyEvent) -> Bout[AnyEvent]:
        """The bout that this event starts or joins."""
        if self.starts_bout(event):
            self._latest[event.label] = Bout(event, event.end_s, event.score)
            return self._latest[event.label]
        bout = self._latest[event.label]
        bout.end_s = max(bout.end_s, event.end_s)
        bout.score = max(bout.score, event.score)
        bout.events += 1
        return bout


def group_bouts(events: Iterable[AnyEvent], gap_s: float) -> list[Bout[AnyEvent]]:
    """From events in any order, in the order of their starts."""
    grouper = BoutGrouper[AnyEvent](gap_s)
    bouts = []
    for event in sorted(events, key=lambda event: event.start_s):
        bout = grouper.add(event)
        if bout.first is event:
            bouts.append(bout)
    return bouts
