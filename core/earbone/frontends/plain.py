"""Front ends that only rearrange."""

from typing import Literal

import numpy as np
from pydantic import Field

from earbone.frontends.base import Stage, at_unit_power
from earbone.parts import Context, Floats


class Waveform(Stage):
    """The samples themselves at unit power, in frames that do not overlap."""

    kind: Literal["waveform"] = "waveform"
    source: str = "audio"
    frames_per_s: int = Field(25, gt=0)

    def __call__(self, audio: Floats) -> Floats:
        frames = at_unit_power(audio).reshape(*audio.shape[:2], self.frames_per_s, -1)
        frames[np.isnan(frames).any(axis=-1)] = np.nan
        return frames


class Concatenation(Stage):
    """The bins of front ends that have the same frames, side by side."""

    kind: Literal["concatenation"] = "concatenation"
    others: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source, *self.others)

    @property
    def context(self) -> Context:
        return Context(0, 0)

    def __call__(self, *parts: Floats) -> Floats:
        frames = np.concatenate(parts, axis=-1)
        frames[np.isnan(frames).any(axis=-1)] = np.nan
        return frames
