"""Scores along time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbone.target import Scores


@dataclass(frozen=True)
class Track:
    """Consecutive windows, and each class's score on the channel where it is highest."""

    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    scores: Scores
    """(windows, classes). NaN where a window was not analysed."""
    channels: NDArray[np.integer]
    """(windows, classes), counted from 1."""

    @classmethod
    def concatenate(cls, tracks: Sequence["Track"]) -> "Track":
        return cls(
            start_s=np.concatenate([track.start_s for track in tracks]),
            end_s=np.concatenate([track.end_s for track in tracks]),
            scores=np.concatenate([track.scores for track in tracks]),
            channels=np.concatenate([track.channels for track in tracks]),
        )

    def __len__(self) -> int:
        return len(self.start_s)

    def each_window(self) -> Iterator["Track"]:
        for index in range(len(self)):
            one = slice(index, index + 1)
            yield Track(self.start_s[one], self.end_s[one], self.scores[one], self.channels[one])

    def overlapping(self, start_s: float, end_s: float) -> slice:
        """The windows that share some time with this span."""
        first = int(self.end_s.searchsorted(start_s, side="right"))
        return slice(first, int(self.start_s.searchsorted(end_s)))
