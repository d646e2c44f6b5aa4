"""A window's spectrogram as a network's input."""

from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field

from earbone.frontends.base import Stage, present, ragged, repeated
from earbone.parts import Floats

_LOBES = 3


@lru_cache(64)
def lanczos_matrix(size_out: int, size_in: int) -> Floats:
    """Lanczos resampling, widened when it shrinks so that it does not alias: (size_out, size_in)."""
    ratio = size_in / size_out
    distance = (np.arange(size_in) + 0.5 - (np.arange(size_out)[:, None] + 0.5) * ratio) / max(ratio, 1)
    near = np.abs(distance) < _LOBES
    weights = np.zeros(distance.shape, np.float32)
    weights[near] = np.sinc(distance[near]) * np.sinc(distance[near] / _LOBES)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Picture(Stage):
    """Decibels under the window's loudest cell, at a chosen size. Missing frames are closed up.

    The papers do not give the range. 80 dB is librosa's, and Whisper's.
    """

    kind: Literal["picture"] = "picture"
    range_db: float = Field(80.0, gt=0)
    subtract_mean: bool = False
    """Each bin's mean over time."""
    frames: int | None = Field(None, gt=0)
    bins: int | None = Field(None, gt=0)
    fit: Literal["resize", "repeat"] = "resize"
    """How the length becomes `frames`."""

    def __call__(self, power: Floats) -> Floats:
        return ragged([self._picture(present(channel)) for channel in power])

    def _picture(self, power: Floats) -> Floats:
        if not len(power):
            return np.empty((0, self.bins or power.shape[1]), np.float32)
        power /= power.max() + np.finfo(np.float32).tiny
        picture: Floats = 10 * np.log10(np.maximum(power, 10 ** (-self.range_db / 10), out=power))
        if self.subtract_mean:
            picture -= picture.mean(axis=0)
        if self.frames and self.fit == "repeat":
            picture = repeated(picture, self.frames)
        elif self.frames:
            picture = lanczos_matrix(self.frames, len(picture)) @ picture
        return picture @ lanczos_matrix(self.bins, picture.shape[1]).T if self.bins else picture
