"""Where windows lie in time.

Audio is handled in whole seconds, counted from its first sample. NaN marks what is missing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from earbone.parts import Floats, Part

SHORTEST_S = 0.1
"""A window with less usable audio than this is not analysed."""


@dataclass(frozen=True)
class Windows:
    """Evenly spaced windows over an array whose second axis counts seconds."""

    first_s: int
    count: int
    window_s: int
    step_s: int

    def pool(self, per_second: Floats, operation: np.ufunc = np.add) -> Floats:
        """(channels, seconds, ...) -> (channels, windows, ...). The last window may be cut short."""
        pooled = self._nth_second(per_second, 0).copy()
        for offset in range(1, self.window_s):
            more = self._nth_second(per_second, offset)
            reached = pooled[:, : more.shape[1]]
            operation(reached, more, out=reached)
        return pooled

    def mean(self, values: Floats, usable: NDArray[np.bool_]) -> Floats:
        """Of (channels, seconds, frames, dimensions) over each window's usable frames; NaN if it has none."""
        count = self.pool(usable.sum(axis=2, dtype=np.float32))
        total = self.pool(np.where(usable, values, 0).sum(axis=2))
        total /= np.where(count > 0, count, np.nan)
        return total

    def _nth_second(self, per_second: Floats, offset: int) -> Floats:
        return per_second[:, self.first_s + offset :: self.step_s][:, : self.count]


class Grid(Part):
    """A model's sample rate and the windows that it scores."""

    sample_rate: int = Field(ge=1000, le=384_000)
    window_s: int = Field(ge=1, le=60)
    step_s: int = Field(ge=1)
    shared: bool = False
    """Windows share their work and see their neighbours. Otherwise each is scored by itself."""
    decimate: bool = False
    """Audio at a whole multiple of the rate takes a short filter. That is quicker, but dulls the band's top quarter."""

    @model_validator(mode="after")
    def _covers_all_audio(self) -> Self:
        if self.step_s > self.window_s:
            raise ValueError("step_s must not exceed window_s, or some audio would be skipped")
        return self

    def count_windows(self, seconds: int) -> int:
        """How many windows cover this many seconds."""
        return 1 + max(0, -((self.window_s - seconds) // self.step_s)) if seconds else 0

    def windows(self, count: int, first_s: int = 0) -> Windows:
        return Windows(first_s, count, self.window_s, self.step_s)

    def into_seconds(self, samples: Floats) -> Floats:
        """(channels, samples) -> (channels, seconds, sample_rate); NaN fills the last second."""
        if lacking := -samples.shape[1] % self.sample_rate:
            filler = np.full((len(samples), lacking), np.nan, np.float32)
            samples = np.concatenate([samples, filler], axis=1)
        return samples.reshape(len(samples), -1, self.sample_rate)
