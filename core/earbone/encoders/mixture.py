"""Gaussian mixtures with diagonal covariances, and the encoder that scores frames under them."""

from functools import cached_property
from typing import Literal

import numpy as np

from earbone.encoders.base import FrameEncoder
from earbone.parts import FloatArray, Floats, Part

_LEAST_LOG_POSTERIOR = -50.0  # keeps clear of denormal floats, which are very slow


def moments_of(frames: Floats) -> Floats:
    """[x, x^2, 1] for each frame, and zeros for a missing one."""
    moments = np.concatenate([frames, np.square(frames), np.ones_like(frames[..., :1])], axis=-1)
    moments[np.isnan(frames[..., 0])] = 0
    return moments


class Mixture(Part):
    weights: FloatArray
    """(components,)"""
    means: FloatArray
    """(components, bins)"""
    variances: FloatArray
    """(components, bins)"""

    def expectation(self, moments: Floats) -> tuple[Floats, Floats]:
        """The posterior (..., components, frames) and the log likelihood (..., frames)."""
        posterior = self._log_joint @ moments.swapaxes(-1, -2)
        highest = posterior.max(axis=-2, keepdims=True)
        posterior -= highest
        np.exp(np.maximum(posterior, _LEAST_LOG_POSTERIOR, out=posterior), out=posterior)
        total = posterior.sum(axis=-2, keepdims=True)
        posterior /= total
        return posterior, (highest + np.log(total))[..., 0, :]

    @cached_property
    def _log_joint(self) -> Floats:
        """log(weight x density) of each component, as a linear function of the moments."""
        spread = (self.means**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(axis=1)
        constant = np.log(self.weights) - spread / 2
        terms = [self.means / self.variances, -0.5 / self.variances, constant[:, None]]
        return np.concatenate(terms, axis=1, dtype=np.float32)


class Likelihoods(FrameEncoder):
    """The mean log likelihood under each class's mixture. Their ratio is a linear back end."""

    kind: Literal["likelihoods"] = "likelihoods"
    mixtures: tuple[Mixture, ...]

    def per_frame(self, frames: Floats) -> Floats:
        moments = moments_of(frames)
        return np.stack([mixture.expectation(moments)[1] for mixture in self.mixtures], axis=-1)
