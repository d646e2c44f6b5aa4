"""A trained model: front ends, encoders, back ends and their fusion."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from earbone.backends import BackEnd
from earbone.blas import one_blas_thread
from earbone.encoders import Encoder
from earbone.frontends import FrontEnd
from earbone.frontends.chain import Frames, whole_context
from earbone.fusion import Fusion
from earbone.grid import Grid, Windows
from earbone.parts import Context, Floats, Part
from earbone.target import EventTarget, Target, Threshold
from earbone.veto import Veto
from earbone.voice.finder import VoiceFinder

Scope = Literal["events", "clip"]


class Embedder(Part):
    """Audio to embeddings. Encoders that share a front end compute it once."""

    grid: Grid
    front_ends: dict[str, FrontEnd]
    encoders: dict[str, Encoder]

    @cached_property
    def context(self) -> Context | None:
        """The audio around a window that its embeddings depend on. None if each window stands alone."""
        if not self.grid.shared:
            return None
        return Context.widest([whole_context(self.front_ends, encoder) for encoder in self.encoders.values()])

    @property
    def channels(self) -> int:
        """How many channels are heard together."""
        return max(encoder.channels for encoder in self.encoders.values())

    def __call__(self, audio: Floats, windows: Windows) -> dict[str, Floats]:
        """(channels, seconds, samples) -> (channels, windows, dimensions) from each encoder."""
        frames = Frames(self.front_ends, audio)
        with one_blas_thread():
            return {name: encoder(frames[encoder.source], windows) for name, encoder in self.encoders.items()}

    def by_group(
        self, audio: Floats, windows: Windows, live: Sequence[int]
    ) -> Iterator[tuple[Sequence[int], dict[str, Floats]]]:
        """The live channels and their embeddings, as few at a time as can be, to stay in the processor's cache.

        A group that is short of channels is filled by repeating its own.
        """
        for start in range(0, len(live), self.channels):
            group = live[start : start + self.channels]
            channels = audio[group[0], None] if self.channels == 1 else audio[np.resize(group, self.channels)]
            embeddings = self(channels, windows)
            yield group, {name: rows[: len(group)] for name, rows in embeddings.items()}


class Subsystem(Part):
    encoder: str
    back_end: BackEnd
    vetoes: tuple[Veto, ...] = ()

    def __call__(self, embeddings: Floats) -> Floats:
        outputs = self.back_end(embeddings)
        for veto in self.vetoes:
            outputs[..., veto.output] = np.minimum(outputs[..., veto.output], veto(embeddings))
        return outputs


class Model(Part):
    target: Target
    scope: Scope
    voice: VoiceFinder | None = None
    """If it has one, only the voice is scored."""
    embedder: Embedder
    subsystems: dict[str, Subsystem]
    fusion: Fusion
    band_hz: float
    """What most of its training audio reached. Audio that does not gets a notice."""

    @model_validator(mode="after")
    def _can_detect(self) -> Self:
        if self.scope == "events" and self.event_target is None:
            raise ValueError("events need a target with thresholds")
        return self

    @property
    def event_target(self) -> EventTarget | None:
        """None if it scores whole clips."""
        return self.target if self.scope == "events" and isinstance(self.target, EventTarget) else None

    def with_threshold(self, threshold: Threshold) -> Self:
        return self.model_copy(update={"target": self.target.with_threshold(threshold)})

    @cached_property
    def main_encoder(self) -> str:
        """That of the subsystem with the most weight."""
        return self.subsystems[max(self.subsystems, key=self.fusion.weights.__getitem__)].encoder

    def raw_outputs(
        self, audio: Floats, windows: Windows, live: Sequence[int]
    ) -> tuple[dict[str, Floats], dict[int, Floats]]:
        """Each back end's (channels, windows, outputs), and each live channel's main embeddings.

        The other channels' outputs are NaN.
        """
        shape = (len(audio), windows.count, self.target.outputs)
        outputs = {name: np.full(shape, np.nan, np.float32) for name in self.subsystems}
        main: dict[int, Floats] = {}
        with one_blas_thread():
            for group, embeddings in self.embedder.by_group(audio, windows, live):
                main.update(zip(group, embeddings[self.main_encoder], strict=True))
                for name, subsystem in self.subsystems.items():
                    outputs[name][group] = subsystem(embeddings[subsystem.encoder])
        return outputs, main
