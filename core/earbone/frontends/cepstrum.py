"""Cepstral coefficients and their deltas."""

from typing import Literal

import numpy as np
from pydantic import Field

from earbone.parts import Context, Floats, Part


def dct_matrix(bands: int, coefficients: int) -> Floats:
    """The first columns of the orthonormal DCT-II: (bands, coefficients)."""
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(coefficients))
    basis = np.sqrt(2 / bands) * np.cos(angles)
    basis[:, 0] /= np.sqrt(2)
    return np.asarray(basis, np.float32)


def deltas(frames: Floats, reach: int) -> Floats:
    """The least-squares slope over `reach` frames on each side, for (channels, frames, bins).

    A missing neighbour counts as equal to the frame itself.
    """
    slope = np.zeros_like(frames)
    norm = 2 * sum(distance**2 for distance in range(1, reach + 1))
    for distance in range(1, reach + 1):
        rise = frames[:, distance:] - frames[:, :-distance]
        rise[np.isnan(rise[..., 0])] = 0
        rise *= distance / norm
        slope[:, distance:] += rise
        slope[:, :-distance] += rise
    slope[np.isnan(frames[..., 0])] = np.nan
    return slope


class Cepstrum(Part):
    """The DCT of log bands (the 2017 paper's equation 9), then deltas up to `delta_order`."""

    kind: Literal["cepstrum"] = "cepstrum"
    source: str
    coefficients: int = Field(20, gt=0)
    delta_order: int = Field(2, ge=0, le=2)
    delta_reach_frames: int = Field(2, ge=1, le=4)

    @property
    def context(self) -> Context:
        return Context(1, 1) if self.delta_order else Context(0, 0)

    def __call__(self, decibels: Floats) -> Floats:
        cepstra = decibels @ dct_matrix(decibels.shape[-1], self.coefficients)
        orders = [cepstra.reshape(len(cepstra), -1, self.coefficients)]
        for _ in range(self.delta_order):
            orders.append(deltas(orders[-1], self.delta_reach_frames))
        return np.concatenate(orders, axis=-1).reshape(*decibels.shape[:3], -1)
