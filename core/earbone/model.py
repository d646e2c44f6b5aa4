"""A trained model: front ends, encoders, back ends and their fusion."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import numpy as np

from earbone.backends import BackEnd
from earbone.blas import one_blas_thread
from earbone.encoders import Encoder
from earbone.frontends import FrontEnd
from earbone.frontends.chain import Frames, lineage
from earbone.fusion import Fusion
from earbone.grid import Grid, Windows
from earbone.parts import Context, Floats, Part
from earbone.target import Target

Scope = Literal["events", "clip"]


class Embedder(Part):
    """Audio to embeddings. Encoders that share a front end compute it once."""

    grid: Grid
    front_ends: dict[str, FrontEnd]
    encoders: dict[str, Encoder]

    @cached_property
    def context(self) -> Context:
        """The audio around a window that its embeddings depend on."""
        chains = [(e, *lineage(self.front_ends, e.source).values()) for e in self.encoders.values()]
        reaches = [np.sum([part.context for part in chain], axis=0) for chain in chains]
        return Context(*np.max(reaches, axis=0).tolist())

    def __call__(self, audio: Floats, windows: Windows) -> dict[str, Floats]:
        """(channels, seconds, samples) -> (channels, windows, dimensions) from each encoder."""
        frames = Frames(self.front_ends, audio)
        with one_blas_thread():
            return {name: encoder(frames[encoder.source], windows) for name, encoder in self.encoders.items()}


class Subsystem(Part):
    encoder: str
    back_end: BackEnd


class Model(Part):
    target: Target
    scope: Scope
    embedder: Embedder
    subsystems: dict[str, Subsystem]
    fusion: Fusion
    threshold: float | None
    band_hz: float | None = None
    """Audio that does not reach this frequency gets a notice."""

    def raw_outputs(self, audio: Floats, windows: Windows, channels: Iterable[int]) -> dict[str, Floats]:
        """Each back end's (channels, windows, outputs), and NaN for the channels not named."""
        shape = (len(audio), windows.count, self.target.outputs)
        outputs = {name: np.full(shape, np.nan, np.float32) for name in self.subsystems}
        with one_blas_thread():
            for channel in channels:  # one at a time, to stay in the processor's cache
                embeddings = self.embedder(audio[channel, None], windows)
                for name, subsystem in self.subsystems.items():
                    outputs[name][channel] = subsystem.back_end(embeddings[subsystem.encoder][0])
        return outputs
