"""The orders in which a scan's items can be taken, and what is left of each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from earbone.parts import Floats
from earbone_service.results.scan_result import ScanResult
from earbone_service.results.shares import wilson_interval
from earbone_service.results.verdicts import Call, Verdicts, place_of
from earbone_service.review.items import Unflagged, directions_of, draw_unflagged, event_item
from earbone_service.storage.reviews import Item, Label
from earbone_service.timeline.survey import SurveyEvent

Order = Literal["score", "hours", "random", "uncertainty", "likeness", "unflagged"]
_Hour = tuple[int, str, float]
"""Of one class on one line."""


class Queues:
    def __init__(self, result: ScanResult) -> None:
        self.result = result
        events = result.survey.events
        self.events = [event_item(event, result) for event in events]
        self._scores = np.array([event.score for event in events])
        thresholds = result.target.class_thresholds
        self._margins = self._scores - [thresholds[event.label] for event in events]

    def waiting(self, order: Order, like: Item | None, labels: Sequence[Label], verdicts: Verdicts) -> Iterator[Item]:
        if order == "unflagged":
            heard = self._heard(labels)
            return (item for item in self._unflagged.items if not self._holding(heard, item))
        numbers = self._settling_hours(verdicts) if order == "hours" else self._keys(order, like).argsort(kind="stable")
        return (self.events[number] for number in numbers if number not in verdicts.of_events)

    def misses(self, labels: Sequence[Label]) -> str:
        """For each class, the share of unflagged windows that hold it. Only labels that were drawn at random count."""
        heard = self._heard([label for label in labels if not label.item.flagged])
        verdicts = Counter[tuple[str, str]]()
        for item in self._unflagged.items if heard else ():
            if label := self._holding(heard, item):
                verdicts[item.reviewed_class, label.verdict] += 1
        sentences = []
        for name in self.result.target.positives:
            missed = verdicts[name, "yes"]
            judged = missed + verdicts[name, "no"]
            if judged:
                low, high = wilson_interval(missed, judged)
                sentences.append(
                    f"{missed} of {judged} unflagged windows held {name}. So {low:.0%} to {high:.0%} of all"
                    f" {self._unflagged.windows[name]:,} do (95% interval)."
                )
        return " ".join(sentences) or "To estimate misses, label some of the audio that was not flagged."

    def _keys(self, order: Order, like: Item | None) -> np.ndarray:
        if order == "uncertainty":
            return np.asarray(self._margins)
        if order == "random":
            return np.random.default_rng(0).random(len(self.events))
        if order == "likeness" and like in self.events:
            return np.asarray(-self._directions @ self._directions[self.events.index(like)])
        return -self._scores

    def _settling_hours(self, verdicts: Verdicts) -> NDArray[np.intp]:
        """The events of each hour in which none is confirmed, from the best. Every hour's next one comes first."""
        ranks, hours = self._hours
        settled = [hours[number] for number in verdicts.of_events if verdicts.standing(number) == "confirmed"]
        settled += [ranks.get(_hour_of(call), -1) for call in verdicts.unflagged_calls()]
        is_waiting = ~np.isin(hours, settled)
        is_waiting[list(verdicts.of_events)] = False
        numbers = np.flatnonzero(is_waiting)
        numbers = numbers[np.lexsort([-self._scores[numbers], hours[numbers]])]
        turns = np.arange(len(numbers)) - hours[numbers].searchsorted(hours[numbers])
        return numbers[turns.argsort(kind="stable")]

    @cached_property
    def _hours(self) -> tuple[dict[_Hour, int], NDArray[np.intp]]:
        """The hours that have events, numbered in order, and each event's hour."""
        of_events = [_hour_of(event) for event in self.result.survey.events]
        ranks = {hour: rank for rank, hour in enumerate(sorted(set(of_events)))}
        return ranks, np.array([ranks[hour] for hour in of_events], np.intp)

    def _heard(self, labels: Sequence[Label]) -> dict[tuple[str, str], list[Label]]:
        by_file = defaultdict(list)
        for label in labels:
            if place_of(label.item, self.result.survey):
                by_file[label.item.path, label.item.reviewed_class].append(label)
        return by_file

    @staticmethod
    def _holding(heard: dict[tuple[str, str], list[Label]], item: Item) -> Label | None:
        labels = reversed(heard.get((item.path, item.reviewed_class), []))
        return next((own for own in labels if _holds(own.item, item)), None)

    @cached_property
    def _unflagged(self) -> Unflagged:
        return draw_unflagged(self.result)

    @cached_property
    def _directions(self) -> Floats:
        return directions_of(self.result)


def _hour_of(call: Call | SurveyEvent) -> _Hour:
    return call.line, call.label, call.start // 3600


def _holds(heard: Item, window: Item) -> bool:
    """A file's last window grows once the next file is scanned, and is still the same one."""
    return heard.start_s == window.start_s or heard.start_s < window.start_s < window.end_s <= heard.end_s
