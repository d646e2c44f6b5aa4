"""Log power, measured against the audio around it so that recording level drops out."""

from typing import Literal

import numpy as np
from pydantic import Field

from earbone.frontends.base import Stage
from earbone.parts import Context, Floats


class Decibels(Stage):
    """Decibels above the mean of the surrounding seconds.

    With the `background` reference each band has its own mean, which also removes the recorder's
    colour and steady noise. With `level` the bands share the loudest band's mean, which keeps the
    shape of the spectrum.
    """

    kind: Literal["decibels"] = "decibels"
    reference: Literal["background", "level"] = "background"
    reach_s: int = Field(1, ge=0, le=60)
    range_db: float = Field(60.0, gt=0)
    """Bands this far under the loudest are flat, so that an empty band is not read as sound."""
    lowest_db: float = -120.0
    highest_db: float = 120.0

    @property
    def context(self) -> Context:
        return Context(self.reach_s, self.reach_s)

    def __call__(self, power: Floats) -> Floats:
        decibels: Floats = power + np.finfo(np.float32).tiny
        np.log10(decibels, out=decibels)
        decibels *= 10
        usable = np.isfinite(decibels[..., :1])
        total = self._around(np.where(usable, decibels, 0).sum(axis=2, keepdims=True))
        count = self._around(usable.sum(axis=2, keepdims=True, dtype=np.float32))
        background = total / np.maximum(count, 1)
        level = background.max(axis=-1, keepdims=True)
        floor = level - self.range_db
        np.maximum(decibels, floor, out=decibels)
        decibels -= np.maximum(background, floor) if self.reference == "background" else level
        return decibels.clip(self.lowest_db, self.highest_db, out=decibels)

    def _around(self, per_second: Floats) -> Floats:
        total = per_second.copy()
        for distance in range(1, min(self.reach_s + 1, per_second.shape[1])):
            total[:, distance:] += per_second[:, :-distance]
            total[:, :-distance] += per_second[:, distance:]
        return total
