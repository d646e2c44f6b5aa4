"""The precision that a review implies.

People hear the best events first, so the plain share of confirmed ones is too high. Each band of scores therefore
speaks only for its own events.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from earbone_service.results.scan_result import ScanResult
from earbone_service.results.shares import wilson_interval
from earbone_service.results.verdicts import Call

_BANDS = 4


class Band(NamedTuple):
    lowest: float
    highest: float
    events: int
    confirmed: int
    rejected: int

    @property
    def judged(self) -> int:
        return self.confirmed + self.rejected


class Precision(NamedTuple):
    bands: list[Band]
    """Those that have events."""

    @property
    def whole(self) -> Band:
        counts = [sum(band[field] for band in self.bands) for field in range(2, len(Band._fields))]
        return Band(0, 1, *map(int, counts))

    @property
    def estimate(self) -> float | None:
        """None unless every band has a verdict."""
        if not self.bands or not all(band.judged for band in self.bands):
            return None
        return sum(band.events * band.confirmed / band.judged for band in self.bands) / self.whole.events

    @property
    def interval(self) -> tuple[float, float]:
        """For these very events, so it closes as the last ones are heard. It adds up each band's 95% interval."""
        low = high = float(self.whole.confirmed)
        for band in self.bands:
            least, most = wilson_interval(band.confirmed, band.judged) if band.judged else (0, 1)
            low += least * (band.events - band.judged)
            high += most * (band.events - band.judged)
        return low / max(1, self.whole.events), high / max(1, self.whole.events)


def precision_of(result: ScanResult, label: str, calls: Iterable[tuple[int, Call]]) -> Precision:
    """The calls are numbered as `Verdicts.calls` gives them."""
    threshold = result.target.class_thresholds[label]
    width = (1 - threshold) / _BANDS
    counts = [Counter[str]() for _ in range(_BANDS)]
    for number, call in calls:
        if call.is_flagged:
            band = int((result.survey.events[number].score - threshold) / (width or 1))
            counts[min(band, _BANDS - 1)][call.standing] += 1
    edges = pairwise(threshold + width * edge for edge in range(_BANDS + 1))
    bands = [
        Band(*span, own.total(), own["confirmed"], own["rejected"]) for span, own in zip(edges, counts, strict=True)
    ]
    return Precision([band for band in bands if band.events])
