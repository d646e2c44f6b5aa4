"""The constant-Q transform."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbone.frontends.base import Stage, at_unit_power
from earbone.parts import Array, FloatArray, Floats


class ConstantQ(Stage):
    """The power of the 2017 paper's equation 2, by one FFT and then a short inverse FFT for each bin.

    The atoms are given by their spectra, and the window of audio is taken as periodic.
    """

    kind: Literal["constant_q"] = "constant_q"
    samples: int
    """In a whole window. A shorter one is followed by silence, whose frames are missing."""
    first_lines: Array
    """(bins,): the FFT line at which each atom's spectrum starts."""
    atoms: FloatArray
    """(bins, frames)"""

    def __call__(self, audio: Floats) -> Floats:
        bins, frames = self.atoms.shape
        times = np.arange(frames) * self.samples // frames
        power = np.full((len(audio), 1, frames, bins), np.nan, np.float32)
        for place, channel in zip(power, at_unit_power(audio).reshape(len(audio), -1), strict=True):
            missing = np.isnan(channel)
            channel[missing] = 0
            spectrum = np.pad(np.fft.rfft(channel, self.samples, norm="forward"), (0, frames))
            bands = sliding_window_view(spectrum, frames)[self.first_lines]
            bands *= self.atoms
            squares = np.square(np.fft.ifft(bands, out=bands).view(np.float32))
            heard = np.flatnonzero(~missing[times[times < len(channel)]])
            place[0, heard] = (squares[:, ::2] + squares[:, 1::2]).T[heard]
        return power
