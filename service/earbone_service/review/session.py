"""A scan under review: what comes next, and how far the work has got."""

import base64
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

import earbone
from earbone.errors import EarboneError, NotFoundError
from earbone_service.formats.writer import printable
from earbone_service.pages.spectrogram import SpectrogramImage
from earbone_service.review.excerpt import excerpt_of
from earbone_service.review.items import Items, Order
from earbone_service.review.tables import LABELS_FILE, write_tables
from earbone_service.storage.reviews import Item, Label, ReviewDatabase, Verdict
from earbone_service.storage.scans import SCAN_FILE, open_scan

_QUEUE_LENGTH = 5
_Z_95 = 1.96


class Progress(BaseModel):
    model: str
    queue: list[int]
    """The next items that have no label."""
    events: int
    verdicts: dict[Verdict, int]
    """On the events."""
    misses: str
    table: str


class ShownItem(BaseModel):
    file: str
    start_s: float
    end_s: float
    channel: int
    score: float
    flagged: bool
    label: str
    """The class that the page asks about."""
    excerpt_start_s: float
    spectrogram: SpectrogramImage
    flac: str
    """Base64."""


class Session:
    """Safe to share between threads."""

    def __init__(self, folder: Path, models: Path) -> None:
        if not (folder / SCAN_FILE).is_file():
            raise EarboneError("no_scan", f"{folder} holds no scan. Name the folder that `earbone scan --out` wrote.")
        with open_scan(folder) as scan:
            settings = scan.settings
            predictor = earbone.load(settings["task"], settings["version"], models=models)
            self._manifest = predictor.manifest
            self._target = predictor.with_threshold(settings.get("threshold")).require_events()
            embedder = self._manifest.model.embedder
            self._items = Items(scan, embedder.grid, self._target)
        self._review = ReviewDatabase(folder / "review", only_class=self._target.positives[0])
        self.table = self._review.folder / LABELS_FILE
        write_tables(self._review, self._target)

        self._excerpt = lru_cache(16)(partial(excerpt_of, embedder=embedder))
        self._lock = threading.Lock()
        self._by_file = defaultdict(list)
        for number, item in enumerate(self._items.all):
            self._by_file[item.path].append(number)
        self._verdicts = {number: label.verdict for label in self._review.labels for number in self._covered(label)}

    def progress(self, order: Order, like: int | None, skip: Collection[int]) -> Progress:
        with self._lock:
            ordered = self._items.ordered(order, like)
            waiting = (number for number in ordered if number not in self._verdicts and number not in skip)
            return Progress(
                model=f"{self._manifest.task} {self._manifest.version}",
                queue=list(islice(waiting, _QUEUE_LENGTH)),
                events=self._items.events,
                verdicts=Counter(verdict for number, verdict in self._verdicts.items() if number < self._items.events),
                misses=self._misses(),
                table=printable(str(self.table)),
            )

    def show(self, number: int) -> ShownItem:
        item = self._item(number)
        excerpt = self._excerpt(item)
        return ShownItem(
            file=printable(item.path),
            start_s=item.start_s,
            end_s=item.end_s,
            channel=item.channel,
            score=item.score,
            flagged=item.flagged,
            label=item.reviewed_class,
            excerpt_start_s=excerpt.start_s,
            spectrogram=excerpt.spectrogram,
            flac=base64.b64encode(excerpt.flac).decode(),
        )

    def label(self, number: int, verdict: Verdict, tag: str) -> None:
        item = self._item(number)
        excerpt = self._excerpt(item)
        with self._lock:
            if number in self._verdicts:
                raise EarboneError("already_labelled", "This one has a label already, perhaps from another tab.")
            label = self._review.add(item, verdict, " ".join(tag.split()), excerpt.flac, excerpt.start_s)
            self._verdicts |= dict.fromkeys(self._covered(label), verdict)
            write_tables(self._review, self._target)

    def undo(self) -> int | None:
        """The item that lost its label, if the scan still has it."""
        with self._lock:
            if not self._review.labels:
                raise EarboneError("nothing_to_undo", "There is no label to take back.")
            numbers = self._covered(self._review.labels[-1])
            self._review.undo()
            for number in numbers:
                self._verdicts.pop(number, None)
            write_tables(self._review, self._target)
            return next(iter(numbers), None)

    def _item(self, number: int) -> Item:
        if not 0 <= number < len(self._items.all):
            raise NotFoundError("no_such_item", f"There is no item {number}.")
        return self._items.all[number]

    def _covered(self, label: Label) -> list[int]:
        return [number for number in self._by_file[label.item.path] if label.covers(self._items.all[number])]

    def _misses(self) -> str:
        """For each class, the share of unflagged windows that hold it after all."""
        verdicts = Counter[tuple[str, Verdict]]()
        for number, verdict in self._verdicts.items():
            if number >= self._items.events:
                verdicts[self._items.all[number].reviewed_class, verdict] += 1
        sentences = []
        for name in self._target.positives:
            missed = verdicts[name, "yes"]
            heard = missed + verdicts[name, "no"]
            if heard:
                low, high = _wilson_interval(missed, heard)
                sentences.append(
                    f"{missed} of {heard} unflagged windows held {name}. So {low:.0%} to {high:.0%} of all"
                    f" {self._items.unflagged_windows[name]:,} do (95% interval)."
                )
        return " ".join(sentences) or "To estimate misses, label some of the audio that was not flagged."


def _wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """A plain install has no SciPy."""
    middle = successes + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    total = trials + _Z_95**2
    return max(0, middle - spread) / total, (middle + spread) / total
