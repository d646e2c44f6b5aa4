"""A spectrogram for people to look at, of bounded size however long the audio is."""

import base64
import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import BaseModel

from earbone.parts import Floats

_ROWS = 128
_FRAME = 4 * _ROWS
_HOP = _FRAME // 2
_RANGE_DB = (-3, 35)  # over each row's background
_TAPER = np.hanning(_FRAME).astype(np.float32)


class SpectrogramImage(BaseModel):
    rows: int
    top_hz: float
    column_s: float
    levels: str
    """Base64 of a byte for each cell, column after column, from 0 Hz up."""

    def cells(self) -> NDArray[np.uint8]:
        return np.frombuffer(base64.b64decode(self.levels), np.uint8).reshape(-1, self.rows)


def peaks(columns: NDArray[np.generic], width: int) -> NDArray[np.generic]:
    """The largest of each `width` columns, so that a short call stays visible."""
    return np.asarray(np.fmax.reduceat(columns, np.arange(0, len(columns), width)))


class Spectrogram:
    """Each cell shows its loudest channel."""

    def __init__(self, sample_rate: int, most_columns: int = 2**13) -> None:
        self._sample_rate = sample_rate
        self._most_columns = most_columns
        self._frames_per_column = 1
        self._rest = np.zeros((1, (_FRAME - _HOP) // 2), np.float32)
        self._columns = np.empty((most_columns, _ROWS), np.float32)
        self._count = 0

    def add(self, piece: Floats) -> None:
        rest = np.pad(self._rest, ((0, len(piece) - len(self._rest)), (0, 0)))
        self._rest = np.concatenate([rest, piece], axis=1)
        while (ready := (self._rest.shape[1] - _FRAME + _HOP) // (_HOP * self._frames_per_column)) > 0:
            if self._count == self._most_columns:
                self._count //= 2
                self._frames_per_column *= 2
                self._columns[: self._count] = peaks(self._columns, 2)
            else:
                self._take(min(ready, self._most_columns - self._count))

    def _take(self, count: int) -> None:
        used = count * self._frames_per_column
        frames = sliding_window_view(self._rest, _FRAME, axis=1)[:, : used * _HOP : _HOP]
        with np.errstate(invalid="ignore", over="ignore"):
            bins = np.fmax.reduce(np.abs(np.fft.rfft(frames * _TAPER)[..., 1:]), axis=0)
        rows = (bins[:, ::2] + bins[:, 1::2]).reshape(count, -1, _ROWS)
        self._columns[self._count : self._count + count] = np.fmax.reduce(rows, axis=1)
        self._count, self._rest = self._count + count, self._rest[:, used * _HOP :]

    def image(self) -> SpectrogramImage:
        columns = self._columns[: self._count]
        lowest, highest = _RANGE_DB
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # what is missing is NaN
            background = np.nanquantile(columns[:: 1 + len(columns) // 500], 0.4, axis=0)
            background = np.maximum(background, np.median(background) / 10)  # rows above the audio's band stay dark
            decibels = 20 * np.log10(columns / background)
        levels = np.nan_to_num((decibels - lowest) * (255 / (highest - lowest))).clip(0, 255).astype(np.uint8)
        column_s = _HOP * self._frames_per_column / self._sample_rate
        encoded = base64.b64encode(levels.data).decode()
        return SpectrogramImage(rows=_ROWS, top_hz=self._sample_rate / 2, column_s=column_s, levels=encoded)
