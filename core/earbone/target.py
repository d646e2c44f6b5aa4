"""What a task predicts, and how a model's linear outputs become its scores."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from earbone.parts import Floats, Part

Scores = NDArray[np.float64]

_DECIMALS = 6  # rounded before any threshold, so that a printed score agrees with its label


class Classes(Part):
    """Of two classes the second is the positive one, and there is one output: its log odds."""

    kind: Literal["classes"] = "classes"
    labels: tuple[str, ...] = Field(min_length=2)

    @property
    def outputs(self) -> int:
        return 1 if len(self.labels) == 2 else len(self.labels)

    def scores(self, outputs: Floats) -> Scores:
        """(..., outputs) -> probabilities of the same shape."""
        logits = outputs.astype(np.float64)
        if self.outputs == 1:
            probabilities = (1 + np.tanh(logits / 2)) / 2
        else:
            odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
            probabilities = odds / odds.sum(axis=-1, keepdims=True)
        return np.asarray(probabilities.round(_DECIMALS))


class Value(Part):
    """A number on a scale, such as sleepiness from 1 to 9."""

    kind: Literal["value"] = "value"
    lowest: float
    highest: float

    @property
    def outputs(self) -> int:
        return 1

    def scores(self, outputs: Floats) -> Scores:
        return outputs.astype(np.float64).clip(self.lowest, self.highest).round(_DECIMALS)


Target = Annotated[Classes | Value, Field(discriminator="kind")]
