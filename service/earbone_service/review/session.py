"""A scan under review: what comes next, and how far the work has got."""

import base64
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import earbone
from earbone.errors import EarboneError, NotFoundError
from earbone.target import Classes
from earbone_service.formats import printable
from earbone_service.review.excerpt import excerpt_of
from earbone_service.review.items import Item, Items, Order
from earbone_service.review.labels import Label, Labels, Verdict
from earbone_service.scan import ledger as ledgers

_AHEAD = 5


class Session:
    """Safe to share between threads."""

    def __init__(self, folder: Path, models: Path) -> None:
        if not (folder / ledgers.NAME).is_file():
            raise EarboneError("no_scan", f"{folder} holds no scan. Name the folder that `earbone scan --out` wrote.")
        with ledgers.open_ledger(folder) as ledger:
            settings = ledger.settings
            predictor = earbone.load(settings["task"], settings["version"], models=models)
            self.manifest, model = predictor.manifest, predictor.manifest.model
            threshold = predictor.event_threshold(settings.get("threshold"))
            self._items = Items(ledger, model.embedder.grid, threshold)
        assert isinstance(model.target, Classes)
        self.labels, self._label = Labels(folder / "review", model.target.labels), model.target.labels[-1]
        self._excerpt = lru_cache(16)(partial(excerpt_of, embedder=model.embedder))
        self._lock = threading.Lock()
        self._by_file = defaultdict(list)
        for number, item in enumerate(self._items.all):
            self._by_file[item.path].append(number)
        self._verdicts = {number: label.verdict for label in self.labels.all for number in self._covered(label)}

    def queue(self, order: Order, like: int | None, skip: Collection[int]) -> dict[str, Any]:
        """The next items that have no label, and the counts so far."""
        with self._lock:
            waiting = (
                number
                for number in self._items.ordered(order, like)
                if number not in self._verdicts and number not in skip
            )
            events = Counter(verdict for number, verdict in self._verdicts.items() if number < self._items.events)
            others = Counter(self._verdicts.values()) - events
            return {
                "model": f"{self.manifest.task} {self.manifest.version}",
                "label": self._label,
                "queue": list(islice(waiting, _AHEAD)),
                "events": self._items.events,
                "verdicts": events,
                "misses": self._misses(others["yes"], others["yes"] + others["no"]),
                "table": printable(str(self.labels.folder / "labels.csv")),
            }

    def show(self, number: int) -> dict[str, Any]:
        item = self._item(number)
        excerpt = self._excerpt(item)
        return {
            "file": printable(item.path),
            **{name: getattr(item, name) for name in ("start_s", "end_s", "channel", "score", "flagged")},
            "excerpt_start_s": excerpt.start_s,
            "picture": excerpt.picture,
            "flac": base64.b64encode(excerpt.flac).decode(),
        }

    def label(self, number: int, verdict: Verdict, tag: str) -> None:
        item = self._item(number)
        excerpt = self._excerpt(item)
        with self._lock:
            if number in self._verdicts:
                raise EarboneError("already_labelled", "This one has a label already, perhaps from another tab.")
            label = self.labels.add(item, verdict, " ".join(tag.split()), excerpt)
            self._verdicts |= dict.fromkeys(self._covered(label), verdict)
            self.labels.write_tables()

    def undo(self) -> int | None:
        """The item that lost its label, if the scan still has it."""
        with self._lock:
            if not self.labels.all:
                raise EarboneError("nothing_to_undo", "There is no label to take back.")
            numbers = self._covered(self.labels.all[-1])
            self.labels.undo()
            for number in numbers:
                self._verdicts.pop(number, None)
            self.labels.write_tables()
            return next(iter(numbers), None)

    def _item(self, number: int) -> Item:
        if not 0 <= number < len(self._items.all):
            raise NotFoundError("no_such_item", f"There is no item {number}.")
        return self._items.all[number]

    def _covered(self, label: Label) -> list[int]:
        return [number for number in self._by_file[label.item.path] if label.covers(self._items.all[number])]

    def _misses(self, missed: int, heard: int) -> str:
        """With Wilson's 95% interval."""
        if not heard:
            return "To estimate misses, label some of the audio that was not flagged."
        middle, spread = missed + 1.96**2 / 2, 1.96 * math.sqrt(missed * (heard - missed) / heard + 1.96**2 / 4)
        low, high = (max(0, middle + sign * spread) / (heard + 1.96**2) for sign in (-1, 1))
        return (
            f"{missed} of {heard} unflagged windows held {self._label}. So {low:.0%} to {high:.0%} of all"
            f" {self._items.unflagged_windows:,} do (95% interval)."
        )
