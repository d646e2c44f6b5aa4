"""Short-time power in bands."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from earbone.frontends.base import Stage
from earbone.parts import Context, FloatArray, Floats

_SECONDS_IN_CACHE = 4
_BANDS_OF_A_BLOCK = 32


class Spectrum(Stage):
    """|STFT|^2 / fft_size^2 through a filter bank. Each frame ends where its hop ends.

    A hop that is not a whole number of samples is rounded, frame by frame.
    """

    kind: Literal["spectrum"] = "spectrum"
    frames_per_s: int = Field(gt=0)
    fft_size: int = Field(gt=0)
    window: FloatArray
    """(samples,), from one hop to `fft_size` long."""
    filters: FloatArray
    """(fft_size // 2 + 1, bands)"""

    @property
    def context(self) -> Context:
        return Context(1, 0)

    def __call__(self, audio: Floats) -> Floats:
        bands = np.empty((*audio.shape[:2], self.frames_per_s, self.filters.shape[1]), np.float32)
        for part, frames in windowed_frames(audio, self.window, self.frames_per_s):
            # With the default norm, NumPy would transform in double precision.
            squares = np.fft.rfft(frames, self.fft_size, norm="forward").view(np.float32)
            np.square(squares, out=squares)
            power = squares[..., ::2] + squares[..., 1::2]
            for own_lines, own_bands, filters in self._blocks:
                np.matmul(power[..., own_lines], filters, out=bands[part][..., own_bands])
        return bands

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, Floats]]:
        """A bank is mostly zeros, so neighbouring bands take only the lines that they weigh."""
        blocks = []
        for first in range(0, self.filters.shape[1], _BANDS_OF_A_BLOCK):
            bands = slice(first, first + _BANDS_OF_A_BLOCK)
            weighed = self.filters[:, bands].max(axis=1) > 0
            lines = slice(weighed.argmax(), len(weighed) - weighed[::-1].argmax())
            blocks.append((lines, bands, self.filters[lines, bands].copy()))
        return blocks


def windowed_frames(audio: Floats, window: Floats, frames_per_s: int) -> Iterator[tuple[tuple[int, slice], Floats]]:
    """A few seconds at a time: their place in (channels, seconds), and (seconds, frames, samples)."""
    channels, seconds, rate = audio.shape
    hop, uneven = divmod(rate, frames_per_s)
    ends = np.arange(1, seconds * frames_per_s + 1) * rate // frames_per_s
    for channel in range(channels):
        samples = np.concatenate([np.full(len(window), np.nan, np.float32), audio[channel].ravel()])
        ending_at = sliding_window_view(samples, len(window))
        for start in range(0, seconds, _SECONDS_IN_CACHE):
            own = slice(start * frames_per_s, (start + _SECONDS_IN_CACHE) * frames_per_s)
            frames = ending_at[ends[own]] if uneven else ending_at[hop::hop][own]  # the second copies nothing
            part = channel, slice(start, start + _SECONDS_IN_CACHE)
            yield part, frames.reshape(-1, frames_per_s, len(window)) * window
