"""The windows that a site's labels speak of, for one output and one encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from earbone.model import Model
from earbone.parts import Doubles, Floats
from earbone_trainer.adapting.embedded import EmbeddedClip


@dataclass(frozen=True)
class Examples:
    embeddings: Floats
    labels: Floats
    weights: Doubles

    def select(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.embeddings[rows], self.labels[rows], self.weights[rows])

    def weighted(self, factor: float) -> "Examples":
        return replace(self, weights=factor * self.weights)

    def joined(self, other: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.embeddings, other.embeddings]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )


def examples_by_encoder(model: Model, clips: Sequence[EmbeddedClip], column: int) -> dict[str, Examples]:
    """Empty if no label speaks of this output. A clip's windows are much alike, so each of many weighs less."""
    unvetoed = _without_vetoes(model)
    chosen = [(clip, windows) for clip in clips if (windows := clip.labelled_windows(unvetoed, column))]
    if not chosen:
        return {}
    sizes = np.array([len(windows) for _, windows in chosen])
    labels = np.repeat([clip.clip.target[column] for clip, _ in chosen], sizes).astype(np.float32)
    weights = np.repeat(sizes**-0.5, sizes)
    return {
        name: Examples(np.concatenate([clip.embeddings[name][windows] for clip, windows in chosen]), labels, weights)
        for name in chosen[0][0].embeddings
    }


def _without_vetoes(model: Model) -> Model:
    """A call that was vetoed in error would otherwise have its best window somewhere in the background."""
    subsystems = {name: part.model_copy(update={"vetoes": ()}) for name, part in model.subsystems.items()}
    return model.model_copy(update={"subsystems": subsystems})
