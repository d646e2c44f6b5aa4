"""Plain measurements beside the scores: the background's level, and the extent of what stands out from it."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from earbone.parts import Floats
from earbone.scans.file_scores import SOUND_TYPE

LOWEST_LEVEL_HZ = 300
"""Below it are flow noise and rumble, which mask few calls. At a low sample rate it is less."""

_FRAMES_PER_S = 32
_BACKGROUND_FRAMES = 96
_BACKGROUND_QUANTILE = 0.3
_STANDS_OUT = 5.0  # times the background, over three frames and three bins. Noise does so once in minutes.
_LEAST_STRENGTH = 8.0
_TRIMMED = 0.02  # of the strength, at each edge of the box


@cache
def _taper(length: int) -> Floats:
    """Scaled so that a frame's powers add up to its mean square."""
    taper = np.hanning(length)
    return np.asarray(taper * np.sqrt(2 / (length * taper @ taper)), np.float32)


def _powers(frames: Floats) -> Floats:
    spectra = np.fft.rfft(frames * _taper(frames.shape[-1]))
    return np.asarray(spectra.real**2 + spectra.imag**2)


def levels_db(audio: Floats) -> Floats:
    """For each second of (channels, seconds, samples), from its first frame: dB re full scale, the channels' mean."""
    rate = audio.shape[-1]
    lowest_bin = round(min(LOWEST_LEVEL_HZ, rate / 50) / _FRAMES_PER_S)
    power = _powers(audio[..., : rate // _FRAMES_PER_S])[..., lowest_bin:].sum(axis=-1)
    is_sound = power > 0
    total = 10 * np.log10(np.where(is_sound, power, 1)).sum(axis=0)
    return np.asarray(total / np.where(is_sound.any(axis=0), is_sound.sum(axis=0), np.nan), np.float32)


def sounds_in(audio: Floats, wanted: range) -> NDArray[np.void]:
    """For the wanted seconds of one channel's (seconds, samples). The others help to measure the background."""
    length = audio.shape[1] // _FRAMES_PER_S
    power = _powers(audio[:, : length * _FRAMES_PER_S].reshape(-1, length))
    heard = power[~np.isnan(power[:, 0])]
    if not len(heard):
        return np.empty(0, SOUND_TYPE)
    sample = np.sort(heard[:: 1 + len(heard) // _BACKGROUND_FRAMES], axis=0)
    background = sample[int(_BACKGROUND_QUANTILE * len(sample))] / -np.log(1 - _BACKGROUND_QUANTILE)
    background = np.maximum(background, _smoothed(background)) + 1e-6 * background.max() + 1e-30

    power = np.nan_to_num(power[wanted.start * _FRAMES_PER_S : wanted.stop * _FRAMES_PER_S])
    contrast = _smoothed(_smoothed(power / background).T).T
    strength = np.log(np.maximum(contrast / _STANDS_OUT, 1))
    strength[:, :2] = 0  # swell and a drifting offset
    bin_hz = audio.shape[1] / length
    sounds = []
    for index, second in enumerate(wanted):
        frames = slice(index * _FRAMES_PER_S, (index + 1) * _FRAMES_PER_S)
        total = strength[frames].sum()
        if total >= _LEAST_STRENGTH:
            when = _extent(strength[frames].sum(axis=1))
            band = _extent(strength[frames].sum(axis=0))
            snr = power[frames][when, band].mean() / background[band].mean() - 1
            times_s = (when.start / _FRAMES_PER_S, when.stop / _FRAMES_PER_S)
            edges_hz = (max(0, band.start - 0.5) * bin_hz, min(band.stop - 0.5, length / 2) * bin_hz)
            sounds.append((second, 0, *times_s, *edges_hz, 10 * np.log10(max(snr, 0.01)), total))
    return np.array(sounds, SOUND_TYPE)


def _smoothed(values: Floats) -> Floats:
    """The mean of each three along the first axis."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    return np.asarray((padded[:-2] + padded[1:-1] + padded[2:]) / 3)


def _extent(weights: Floats) -> slice:
    cumulative = np.cumsum(weights)
    first, last = cumulative.searchsorted([_TRIMMED * cumulative[-1], (1 - _TRIMMED) * cumulative[-1]]).tolist()
    return slice(first, last + 1)
