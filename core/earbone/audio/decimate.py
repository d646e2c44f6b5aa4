"""Divides a sample rate by a whole number with a short filter, as matrix products."""

from functools import lru_cache

import numpy as np

from earbone.parts import Floats

_ROW = 16  # outputs of one row of a product. The filter reaches as many to each side
_TILE = 64  # rows of one product, so that its rounding does not depend on how the audio came
_CUTOFF = 0.91  # of the output's band
_KAISER_BETA = 8


def low_pass(factor: int) -> Floats:
    """Flat to three quarters of the output's band. What would alias below 93% of it is 80 dB down."""
    offsets = np.arange(-_ROW * factor, _ROW * factor + 1)
    taps = np.sinc(offsets * _CUTOFF / factor) * np.kaiser(len(offsets), _KAISER_BETA)
    return np.asarray(taps / taps.sum(), np.float32)


@lru_cache(8)
def _matrices(factor: int) -> Floats:
    """(3, inputs of a row, outputs of a row): what the earlier, the own and the later row give to a row's outputs."""
    taps = low_pass(factor)
    columns = np.zeros((3 * _ROW * factor, _ROW), np.float32)
    for output in range(_ROW):
        columns[output * factor :, output][: len(taps)] = taps
    return columns.reshape(3, -1, _ROW)


class Decimator:
    """One channel, with the interface of `soxr.ResampleStream`. It has no delay: output n lies at input n x factor."""

    def __init__(self, factor: int) -> None:
        self._factor = factor
        self._row = _ROW * factor
        self._held = np.zeros(self._row, np.float32)
        """From one row before the next output."""

    def resample_chunk(self, samples: Floats, last: bool) -> Floats:
        row = self._row
        tile = _TILE * row
        held = np.concatenate([self._held, samples])
        owed = (len(held) - row + self._factor // 2) // self._factor
        if last:
            held = np.pad(held, (0, tile + row))
        ready = max(0, len(held) - 2 * row) // tile * tile
        earlier, own, later = (held[start:][:ready].reshape(-1, _TILE, row) for start in (0, row, 2 * row))
        matrices = _matrices(self._factor)
        output: Floats = earlier @ matrices[0]
        output += own @ matrices[1]
        output += later @ matrices[2]
        self._held = held[ready:]
        return output.ravel()[:owed]
