"""Cepstral coefficients and their deltas."""

from typing import Literal

import numpy as np

from earbone.frontends.base import Stage
from earbone.parts import Context, FloatArray, Floats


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


class Cepstrum(Stage):
    """Log bands times a basis, such as the DCT of the 2017 paper's equations 8 and 9, and then deltas."""

    kind: Literal["cepstrum"] = "cepstrum"
    basis: FloatArray | None
    """(bands, coefficients). With None the frames are coefficients already."""
    delta_order: int
    delta_reach_frames: int

    @property
    def context(self) -> Context:
        return Context(1, 1) if self.delta_order else Context(0, 0)

    def __call__(self, decibels: Floats) -> Floats:
        cepstra = decibels if self.basis is None else decibels @ self.basis
        orders = [cepstra.reshape(len(cepstra), -1, cepstra.shape[-1])]
        for _ in range(self.delta_order):
            orders.append(deltas(orders[-1], self.delta_reach_frames))
        return np.concatenate(orders, axis=-1).reshape(*decibels.shape[:3], -1)
