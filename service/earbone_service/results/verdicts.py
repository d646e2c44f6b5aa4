"""Matches a review's labels to a survey's events, whatever the threshold was when they were made."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

from earbone_service.storage.reviews import Item, Label
from earbone_service.timeline.survey import Survey

Standing = Literal["confirmed", "rejected", "unreviewed"]

_SLACK_S = 0.5


class Call(NamedTuple):
    """An event, or a call that a person confirmed outside the events."""

    line: int
    label: str
    start: float
    end: float
    standing: Standing
    is_flagged: bool


class Place(NamedTuple):
    line: int
    start: float
    end: float


def place_of(item: Item, survey: Survey) -> Place | None:
    """None if its recording has gone from the scan, or is now another."""
    file = survey.files.get(item.path)
    if file is None or file.line is None or (item.digest and file.digest and item.digest != file.digest):
        return None
    start = file.time_of(item.start_s)
    return Place(file.line, start, start + item.end_s - item.start_s)


class Verdicts:
    """A label speaks for an event whose best window it holds. A yes also confirms any event that it lies in."""

    def __init__(self, survey: Survey, labels: Sequence[Label], window_s: int) -> None:
        self._survey = survey
        self.of_events: dict[int, Label] = {}
        """By the event's place in the survey."""
        self._unflagged: list[Call] = []
        self._window_s = window_s

        confirmed_inside: dict[int, Label] = {}
        for label in labels:
            if place := place_of(label.item, survey):
                heard, around = self._events_at(place, label.item.reviewed_class)
                self.of_events |= dict.fromkeys(heard, label)
                if label.verdict == "yes" and not heard:
                    confirmed_inside |= dict.fromkeys(around, label)
                    if not around:
                        name = label.item.reviewed_class
                        self._unflagged.append(Call(place.line, name, place.start, place.end, "confirmed", False))
        for number, label in confirmed_inside.items():
            if self.standing(number) != "confirmed":
                self.of_events[number] = label

    def standing(self, event: int) -> Standing:
        label = self.of_events.get(event)
        if label is None or label.verdict == "unsure":
            return "unreviewed"
        return "confirmed" if label.verdict == "yes" else "rejected"

    def word(self, event: int) -> str:
        """For a table: empty if nobody has heard it."""
        if event not in self.of_events:
            return ""
        return "unsure" if self.of_events[event].verdict == "unsure" else self.standing(event)

    def calls(self) -> list[Call]:
        """The events in their order, and then what was confirmed outside them."""
        calls = [
            Call(event.line, event.label, event.start, event.end, self.standing(number), True)
            for number, event in enumerate(self._survey.events)
        ]
        return calls + self.unflagged_calls()

    def unflagged_calls(self) -> list[Call]:
        """Confirmed windows that overlap are one call."""
        calls: list[Call] = []
        for call in sorted(self._unflagged):
            last = calls[-1] if calls else None
            if last and last[:2] == call[:2] and call.start < last.end:
                calls[-1] = last._replace(end=max(last.end, call.end))
            else:
                calls.append(call)
        return calls

    def _events_at(self, place: Place, name: str) -> tuple[list[int], list[int]]:
        """Those whose best window lies in the place, and those that its middle lies in."""
        events = self._survey.spans.get((place.line, name), [])
        first = bisect_right(events, place.start, key=lambda event: event[1])
        end = bisect_left(events, place.end, key=lambda event: event[0])
        heard = []
        around = []
        for start, event_end, number in events[first:end]:
            best = self._survey.events[number].best
            if place.start - _SLACK_S <= best and min(best + self._window_s, event_end) <= place.end + _SLACK_S:
                heard.append(number)
            if start <= (place.start + place.end) / 2 <= event_end:
                around.append(number)
        return heard, around
