"""Which stretches of a recording hold each marked sound."""

import bisect
import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from earbone_trainer.corpus.labels import Encoded

_ENOUGH_S = 1.0


class Span(NamedTuple):
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def widened(self, window_s: int) -> "Span":
        """As far as it can be while each window inside it still holds a second of this span, or half of it."""
        enough_s = min(_ENOUGH_S, self.length_s / 2)
        return Span(self.start_s + enough_s - window_s, self.end_s - enough_s + window_s)


class Spans:
    def __init__(self, spans: Iterable[Span]) -> None:
        ordered = sorted(spans)
        self._starts_s = [span.start_s for span in ordered]
        self._latest_ends_s = list(accumulate((span.end_s for span in ordered), max, initial=-math.inf))

    def overlap(self, span: Span) -> bool:
        return self._latest_ends_s[bisect.bisect_left(self._starts_s, span.end_s)] > span.start_s

    def contain(self, span: Span) -> bool:
        return self._latest_ends_s[bisect.bisect_right(self._starts_s, span.start_s)] >= span.end_s


class MarkedSounds:
    """Where each class is in one recording."""

    def __init__(self, marks: Sequence[tuple[Span, Encoded]], outputs: int, window_s: int) -> None:
        by_class = [[span for span, encoded in marks if encoded[column] == 1] for column in range(outputs)]
        self._marks = [Spans(spans) for spans in by_class]
        self._widened = [Spans(span.widened(window_s) for span in spans) for spans in by_class]

    def added_to(self, own: Encoded, span: Span) -> Encoded:
        """A clip's label with the other marks in it. A class that only some of its windows hold is left unknown."""
        encoded = list(own)
        for column, (marks, widened) in enumerate(zip(self._marks, self._widened, strict=True)):
            if own[column] != 1 and marks.overlap(span):
                encoded[column] = 1.0 if widened.contain(span) else math.nan
        return tuple(encoded)
