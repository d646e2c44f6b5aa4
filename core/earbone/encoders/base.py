"""What encoders have in common."""

from abc import abstractmethod

import numpy as np

from earbone.frontends.base import Stage
from earbone.grid import Windows
from earbone.parts import Context, Floats


class EncoderStage(Stage):
    @property
    def channels(self) -> int:
        """How many channels it hears together. Each of them gets the group's embedding."""
        return 1


class FrameEncoder(EncoderStage):
    """The mean over a window of something that is computed for each frame."""

    @property
    def context(self) -> Context:
        return Context(0, 0)

    @abstractmethod
    def per_frame(self, frames: Floats) -> Floats: ...

    def __call__(self, frames: Floats, windows: Windows) -> Floats:
        return windows.mean(self.per_frame(frames), ~np.isnan(frames[..., :1]))
