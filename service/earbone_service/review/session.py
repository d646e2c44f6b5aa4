"""A scan under review: what comes next, and how far the work has got."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path

from earbone.errors import EarboneError, NotFoundError
from earbone_service.formats.names import printable
from earbone_service.results.labels import LABELS_FILE
from earbone_service.results.refreshing import Refresher
from earbone_service.results.scan_result import ScanResult
from earbone_service.review.excerpt import excerpt_of, stored_excerpt
from earbone_service.review.queues import Order, Queues
from earbone_service.review.shown import ListedLabel, Progress, ShownItem
from earbone_service.storage.reviews import Item, Verdict

_EXCERPTS_KEPT = 48
_LOADING_SHARE = 0.05  # of the time, at most, while the scan keeps changing


class Session:
    """Safe to share between threads. An item keeps its number while the scan changes."""

    def __init__(self, folder: Path, models: Path) -> None:
        self._folder = folder
        self._models = models
        self._lock = threading.Lock()
        self._items: list[Item] = []
        self._numbers: dict[Item, int] = {}
        self._load()
        self._reviews = self._result.reviews
        self._reviews.create()
        self.table = self._reviews.folder / LABELS_FILE
        self.refresher = Refresher(self._result, models)
        self.refresher.refresh()

    def progress(self, order: Order, like: int | None, skip: Collection[int], count: int) -> Progress:
        with self._lock:
            if time.monotonic() > self._reload_at and not self._result.is_current():
                self._load()
            result = self._result
            labels = self._reviews.labels()
            verdicts = result.verdicts(labels)
            model = None if like is None else self._item(like)
            waiting = map(self._number, self._queues.waiting(order, model, labels, verdicts))
            return Progress(
                model=f"{result.manifest.task} {result.manifest.version}",
                thresholds=result.target.class_thresholds,
                revision=result.settings.get("revision", ""),
                queue=list(islice((number for number in waiting if number not in skip), count)),
                events=len(result.survey.events),
                verdicts=Counter(label.verdict for label in verdicts.of_events.values()),
                misses=self._queues.misses(labels),
                table=printable(str(self.table)),
            )

    def show(self, number: int) -> ShownItem:
        item = self._item(number)
        return ShownItem.with_sound(item, self._result, self._excerpt(item))

    def label(self, verdicts: Mapping[int, Verdict], tag: str) -> list[int]:
        """The new labels' ids. None is made unless all can be."""
        items = [self._item(number) for number in verdicts]
        excerpts = [self._excerpt(item) for item in items]
        with self._lock:
            if not {label.item for label in self._reviews.labels()}.isdisjoint(items):
                raise EarboneError("already_labelled", "That has a label already, perhaps from another tab.")
            ids = [
                self._reviews.add(item, verdict, _tidy(tag), excerpt.flac, excerpt.start_s)
                for item, verdict, excerpt in zip(items, verdicts.values(), excerpts, strict=True)
            ]
        self.refresher.refresh()
        return ids

    def labels(self, verdict: Verdict | None, count: int) -> list[ListedLabel]:
        """From the newest."""
        wanted = (label for label in reversed(self._reviews.labels()) if verdict in (None, label.verdict))
        return [ListedLabel.of_label(label, self._result) for label in islice(wanted, count)]

    def show_label(self, label_id: int) -> ShownItem:
        """As it was heard, whatever has become of its recording."""
        label = self._reviews.get(label_id)
        excerpt = stored_excerpt(self._reviews.folder / label.file, label.file_start_s)
        return ShownItem.with_sound(label.item, self._result, excerpt)

    def change(self, label_id: int, verdict: Verdict, tag: str) -> None:
        self._reviews.change(label_id, verdict, _tidy(tag))
        self.refresher.refresh()

    def remove(self, label_id: int) -> None:
        self._reviews.remove(label_id)
        self.refresher.refresh()

    def _load(self) -> None:
        started = time.monotonic()
        result = self._result = ScanResult.read(self._folder, self._models)
        self._queues = Queues(result)
        self._excerpt = lru_cache(_EXCERPTS_KEPT)(lambda item: excerpt_of(item, result))
        for item in self._queues.events:
            self._number(item)
        loading_s = time.monotonic() - started
        self._reload_at = started + (loading_s / _LOADING_SHARE if loading_s > 1 else 0)

    def _number(self, item: Item) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self._items)
            self._items.append(item)
        return self._numbers[item]

    def _item(self, number: int) -> Item:
        if not 0 <= number < len(self._items):
            raise NotFoundError("no_such_item", f"There is no item {number}.")
        return self._items[number]


def _tidy(tag: str) -> str:
    return " ".join(tag.split())
