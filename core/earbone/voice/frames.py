"""The frames that the voice is judged in."""

import numpy as np
from numpy.typing import NDArray

from earbone.parts import Floats

SAMPLE_RATE = 16_000
FRAME = 512
"""Samples. Silero VAD takes no other size at this rate."""
FRAME_S = FRAME / SAMPLE_RATE

Mask = NDArray[np.bool_]

_LOUD_FRAMES = 8


def into_frames(samples: Floats) -> Floats:
    """(..., samples) -> (..., frames, FRAME), with 0 for what is missing and no DC offset."""
    padding = [(0, 0)] * (samples.ndim - 1) + [(0, -samples.shape[-1] % FRAME)]
    frames = np.pad(samples, padding, constant_values=np.nan).reshape(*samples.shape[:-1], -1, FRAME)
    missing = np.isnan(frames)
    frames[missing] = 0
    frames -= frames.sum(keepdims=True, axis=(-2, -1)) / (~missing).sum(keepdims=True, axis=(-2, -1)).clip(min=1)
    frames[missing] = 0
    return frames


def levels_db(frames: Floats) -> Floats:
    return np.asarray(10 * np.log10(frames.var(axis=-1, dtype=np.float64) + 1e-40), np.float32)


def loud_level_db(levels: Floats) -> float:
    """The level that the loudest quarter of a second reaches, so that one knock does not set it."""
    loudest = np.sort(levels)[-_LOUD_FRAMES:]
    return float(loudest[loudest > loudest[-1] - 60][0])


def runs(mask: Mask) -> list[tuple[int, int]]:
    """The start and the end of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [(start, end) for start, end in edges.reshape(-1, 2).tolist()]
