"""Fisher vectors: how a window's frames depart from a Gaussian mixture."""

from typing import Literal

import numpy as np

from earbone.encoders.base import EncoderStage
from earbone.encoders.mixture import Mixture, moments_of
from earbone.grid import Windows
from earbone.parts import Context, Floats


class FisherVector(EncoderStage):
    """The 2019 paper's equations 2 to 4, then signed square root and L2 normalisation.

    The occupancy is the mixture's true posterior: the paper's equation 1 omits the determinant.
    """

    kind: Literal["fisher"] = "fisher"
    mixture: Mixture

    @property
    def context(self) -> Context:
        return Context(0, 0)

    def __call__(self, frames: Floats, windows: Windows) -> Floats:
        vectors = self.gradients(frames, windows)
        magnitudes = np.abs(vectors)
        magnitudes /= np.maximum(magnitudes.sum(axis=-1, keepdims=True), 1e-30)
        return np.copysign(np.sqrt(magnitudes, out=magnitudes), vectors, out=vectors)

    def gradients(self, frames: Floats, windows: Windows) -> Floats:
        """Equation 4 before normalisation: every u_k, then every v_k."""
        mixture, bins, moments = self.mixture, frames.shape[-1], moments_of(frames)
        totals = windows.pool(mixture.expectation(moments)[0] @ moments)
        first, second, count = totals[..., :bins], totals[..., bins:-1], totals[..., -1:]
        length = count.sum(axis=-2, keepdims=True)
        scale = 1 / (np.where(length > 0, length, np.nan) * np.sqrt(mixture.weights[:, None]))
        centred = first - count * mixture.means
        u = centred * scale / np.sqrt(mixture.variances)
        v = ((second - mixture.means * (first + centred)) / mixture.variances - count) * (scale * 0.5**0.5)
        return np.concatenate([u, v], axis=-2, dtype=np.float32).reshape(*totals.shape[:2], -1)
