"""Fisher vectors: how a window's frames depart from a Gaussian mixture."""

from functools import cached_property
from typing import Literal

import numpy as np

from earbone.grid import Windows
from earbone.parts import Context, FloatArray, Floats, Part

_LEAST_LOG_POSTERIOR = -50.0  # keeps clear of denormal floats, which are very slow


class FisherVector(Part):
    """The 2019 paper's equations 2 to 4, then signed square root and L2 normalisation.

    The occupancy is the mixture's true posterior: the paper's equation 1 omits the determinant.
    """

    kind: Literal["fisher"] = "fisher"
    source: str
    weights: FloatArray
    """(components,)"""
    means: FloatArray
    """(components, bins)"""
    variances: FloatArray
    """(components, bins)"""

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
        bins = frames.shape[-1]
        totals = windows.pool(self._statistics(frames))
        first, second, count = totals[..., :bins], totals[..., bins:-1], totals[..., -1:]
        scale = 1 / (np.maximum(count.sum(axis=-2, keepdims=True), 1) * np.sqrt(self.weights[:, None]))
        centred = first - count * self.means
        u = centred * scale / np.sqrt(self.variances)
        v = ((second - self.means * (first + centred)) / self.variances - count) * (scale * 0.5**0.5)
        return np.concatenate([u, v], axis=-2, dtype=np.float32).reshape(*totals.shape[:2], -1)

    def _statistics(self, frames: Floats) -> Floats:
        """Each second's sums of posterior times [x, x^2, 1]: (..., components, 2 bins + 1)."""
        moments = np.concatenate([frames, np.square(frames), np.ones_like(frames[..., :1])], axis=-1)
        moments[np.isnan(frames[..., 0])] = 0
        posterior = self._log_joint @ moments.swapaxes(-1, -2)
        posterior -= posterior.max(axis=-2, keepdims=True)
        np.exp(np.maximum(posterior, _LEAST_LOG_POSTERIOR, out=posterior), out=posterior)
        posterior /= posterior.sum(axis=-2, keepdims=True)
        return np.asarray(posterior @ moments)

    @cached_property
    def _log_joint(self) -> Floats:
        """log(weight x density) of each component, as a linear function of [x, x^2, 1]."""
        spread = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        constant = np.log(self.weights) - spread / 2
        terms = [self.means / self.variances, -0.5 / self.variances, constant[:, None]]
        return np.concatenate(terms, axis=1, dtype=np.float32)
