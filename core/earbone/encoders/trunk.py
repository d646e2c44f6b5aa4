"""A convolutional network that runs once along time."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earbone.encoders.base import EncoderStage
from earbone.grid import Windows
from earbone.parts import Context, Floats, Graph
from earbone.runtime import open_session


def as_images(frames: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """A network's input (channels, 1, frames, bins), and which frames are usable.

    Missing frames become 0, which in decibels above the background is "nothing heard".
    """
    images = frames.reshape(len(frames), 1, -1, frames.shape[-1]).copy()
    missing = np.isnan(images[..., 0])
    images[missing] = 0
    return images, ~missing[:, 0]


class Trunk(EncoderStage):
    """An ONNX graph from (1, 1, frames, bins) to (1, steps, features), pooled by mean and maximum."""

    kind: Literal["trunk"] = "trunk"
    graph: Graph
    int8_error: float | None
    """How far quantising moved its output on real audio, relative to fp32. None if it is fp32."""
    reach: Context

    @property
    def context(self) -> Context:
        return self.reach

    def __call__(self, frames: Floats, windows: Windows) -> Floats:
        images, usable = as_images(frames)
        # One channel at a time keeps ONNX Runtime's arena at the size of one.
        steps = np.concatenate([self._session.run(None, {"frames": i[None]})[0] for i in images])
        steps = steps.reshape(*frames.shape[:2], -1, steps.shape[-1])
        usable = usable.reshape(*steps.shape[:3], -1).max(axis=-1, keepdims=True)
        # Features follow a ReLU, so 0 is neutral for the maximum.
        highest = windows.pool((steps * usable).max(axis=2), np.maximum)
        return np.concatenate([windows.mean(steps, usable), highest], axis=-1)

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)
