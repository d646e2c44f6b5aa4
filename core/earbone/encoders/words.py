"""Bags of audio words, and the plain mean."""

from typing import Literal

import numpy as np

from earbone.encoders.base import FrameEncoder
from earbone.grid import Windows
from earbone.parts import FloatArray, Floats

_FRAMES_OF_A_BAG = 100


class AudioWords(FrameEncoder):
    """A histogram of each frame's nearest words, with the logarithmic weighting of openXBOW.

    Counts are taken for every 100 frames, so that they do not tell a clip's length.
    """

    kind: Literal["words"] = "words"
    centre: FloatArray
    spread: FloatArray
    words: FloatArray
    """(words, bins), standardised."""
    assignments: int

    def per_frame(self, frames: Floats) -> Floats:
        distance = np.square(self.words).sum(axis=1) - 2 * ((frames - self.centre) / self.spread) @ self.words.T
        limit = np.partition(distance, self.assignments - 1, axis=-1)[..., self.assignments - 1, None]
        return np.asarray(distance <= limit, np.float32)

    def __call__(self, frames: Floats, windows: Windows) -> Floats:
        return np.log10(1 + _FRAMES_OF_A_BAG * super().__call__(frames, windows))


class Mean(FrameEncoder):
    kind: Literal["mean"] = "mean"

    def per_frame(self, frames: Floats) -> Floats:
        return frames
