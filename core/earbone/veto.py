"""Holds a score down where the audio is like a site's false alarms, and leaves it alone elsewhere."""

import numpy as np

from earbone.backends import Linear
from earbone.parts import FloatArray, Floats, Part


class Directions(Part):
    """Standardises embeddings and gives them one length, so that a sound's kind counts and its strength does not."""

    centre: FloatArray
    spread: FloatArray

    def __call__(self, embeddings: Floats) -> Floats:
        standard = (embeddings - self.centre) / self.spread
        length = np.linalg.norm(standard, axis=-1, keepdims=True)
        return np.asarray(standard / np.maximum(length, 1e-30))


class Veto(Part):
    output: int
    """Which of a back end's outputs it applies to."""
    directions: Directions
    ceilings: Linear
    """One for each kind of false alarm, on the back end's scale. It is low only for sounds of that kind."""

    def __call__(self, embeddings: Floats) -> Floats:
        """(..., dimensions) -> (...): the most that the output may be."""
        return np.asarray(self.ceilings(self.directions(embeddings)).min(axis=-1))
