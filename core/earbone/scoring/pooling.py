"""Pools outputs over windows or channels. This is where a task's scope takes effect."""

from dataclasses import dataclass

import numpy as np

from earbone.model import Scope
from earbone.parts import Floats


@dataclass(frozen=True)
class Pooled:
    outputs: Floats
    """(..., systems, outputs). The first system is the fused one."""
    seconds: Floats
    """(...): the audio behind each entry."""

    def reduce(self, scope: Scope) -> "Pooled":
        """Over the first axis."""
        outputs = self._best() if scope == "events" else self._mean()
        return Pooled(outputs, self.seconds.sum(axis=0))

    def _best(self) -> Floats:
        """For each output, the entry where the fused system is highest."""
        analysed = self.seconds[..., None, None] > 0
        fused = np.where(analysed, self.outputs[..., :1, :], -np.inf)
        best = fused.argmax(axis=0, keepdims=True)
        return np.asarray(np.take_along_axis(self.outputs, best, axis=0)[0])

    def _mean(self) -> Floats:
        """Weighted by duration."""
        weights = self.seconds[..., None, None]
        total = np.where(weights > 0, self.outputs * weights, 0).sum(axis=0)
        seconds = weights.sum(axis=0)
        return np.asarray(total / np.where(seconds > 0, seconds, np.nan))

    def stack(self, later: "Pooled") -> "Pooled":
        """Two sets of channels, of which the later may have more."""
        outputs = np.full((2, *later.outputs.shape), np.nan, np.float32)
        seconds = np.zeros((2, *later.seconds.shape), np.float32)
        for index, part in enumerate((self, later)):
            outputs[index, : len(part.seconds)] = part.outputs
            seconds[index, : len(part.seconds)] = part.seconds
        return Pooled(outputs, seconds)
