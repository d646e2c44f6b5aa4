"""Makes a sound faint in noise, and yet never so faint that its label would be wrong.

A ratio of total powers cannot promise that: a clip may be mostly background already, and the noise may be loud
elsewhere in frequency. So a sound is measured by its prominence, which is how far the strongest cells of its
spectrogram rise above the noise at their own frequencies.
"""

import numpy as np
import scipy.fft
import scipy.signal

from earbone.parts import Floats

_FRAME = 512
_WINDOW = scipy.signal.get_window("hann", _FRAME).astype(np.float32)
_LOWEST_BIN = 6  # below it are rumble and the DC offset
_STRONGEST_CELLS = 120
_BINS_OF_A_BAND = 8
_OVER_OWN_BACKGROUND = 8
_MOST_UNEVENNESS = 2.5  # plain noise has 1.6


def _power(samples: Floats) -> Floats:
    """(frames, bins)"""
    frames = np.resize(samples, (max(1, len(samples) // _FRAME), _FRAME))
    spectra = scipy.fft.rfft(frames * _WINDOW)[:, _LOWEST_BIN:-3]
    return np.asarray(spectra.real**2 + spectra.imag**2)


def is_steady(samples: Floats) -> bool:
    """Whether it can pass for background, which may have clicks and gusts but no notes that come and go."""
    contrast = _power(samples)
    contrast /= np.median(contrast, axis=0) + 1e-30
    contrast /= np.median(contrast, axis=1, keepdims=True).clip(min=1)
    return bool(np.quantile(contrast.mean(axis=0), 0.95) < _MOST_UNEVENNESS)


def buried(samples: Floats, noise: Floats, start: int, prominence_db: float) -> Floats:
    """`noise`, with `samples` added from `start` on. They must fit in it."""
    power = _power(samples)
    bands = power.reshape(len(power), -1, _BINS_OF_A_BAND).transpose(1, 0, 2).reshape(-1, len(power) * _BINS_OF_A_BAND)
    own_background = np.sort(bands)[:, bands.shape[1] // 2].repeat(_BINS_OF_A_BAND)
    floor = _power(noise).mean(axis=0)
    contrast = (power - _OVER_OWN_BACKGROUND * own_background) / (floor + 1e-5 * floor.max() + 1e-30)
    prominence = np.partition(contrast, -_STRONGEST_CELLS, axis=None)[-_STRONGEST_CELLS]
    if prominence <= 0:  # it barely stands out as it is
        return samples
    mix = noise * np.float32(np.sqrt(prominence / 10 ** (prominence_db / 10)))
    mix[start:][: len(samples)] += samples
    return mix
