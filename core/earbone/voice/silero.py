"""Silero VAD, a small recurrent network that finds running speech."""

from functools import cached_property
from typing import Any

import numpy as np

from earbone.parts import Floats, Graph, Part
from earbone.runtime import open_session

SileroState = tuple[Floats, Floats]

_CONTEXT = 64  # samples of the frame before
_STATE_SHAPE = (1, 1, 128)


class Silero(Part):
    graph: Graph

    def __call__(self, frames: Floats, state: SileroState | None) -> tuple[Floats, SileroState]:
        """The probability of speech in each of (frames, samples), and the state to go on from."""
        hidden, cell = state or (np.zeros(_STATE_SHAPE, np.float32), np.zeros(_STATE_SHAPE, np.float32))
        context = np.pad(frames[:-1, -_CONTEXT:], ((1, 0), (0, 0)))
        feeds = {"input": np.concatenate([context, frames], axis=1), "h": hidden, "c": cell}
        probabilities, hidden, cell = self._session.run(None, feeds)
        return probabilities, (hidden, cell)

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)
