"""The matrices of the front ends. Banks are (bands, frequencies), and weigh power."""

import warnings

import numpy as np
import scipy.fft
import scipy.interpolate
from numpy.typing import NDArray

from earbone.parts import Doubles
from earbone_trainer.recipes.front_ends import Scale

_ERB_OFFSET_HZ, _EAR_Q = 228.833, 9.26449  # Glasberg and Moore's, as in Slaney's Auditory Toolbox


def _triangles(edges_hz: Doubles, lines_hz: Doubles) -> Doubles:
    return np.array([np.interp(lines_hz, edges_hz[i : i + 3], [0, 1, 0]) for i in range(len(edges_hz) - 2)])


def _barks(hz: Doubles) -> Doubles:
    return 6 * np.arcsinh(hz / 600)


def bark_centres_hz(bands: int, fmin_hz: float, fmax_hz: float) -> Doubles:
    lowest, highest = _barks(np.array([fmin_hz, fmax_hz]))
    return np.asarray(600 * np.sinh(np.linspace(lowest, highest, bands) / 6))


def equal_loudness(centres_hz: Doubles) -> Doubles:
    """Hermansky's approximation of the ear's sensitivity at 40 dB."""
    squared = centres_hz**2
    return (squared / (squared + 1.6e5)) ** 2 * (squared + 1.44e6) / (squared + 9.61e6)


def filter_bank(scale: Scale, bands: int, sample_rate: int, fft_size: int, fmin_hz: float, fmax_hz: float) -> Doubles:
    """The scale "fft" keeps the highest `bands` lines as they are."""
    lines_hz = np.fft.rfftfreq(fft_size, 1 / sample_rate).astype(np.float64)
    if scale == "fft":
        return np.eye(len(lines_hz))[-bands:]
    if scale == "linear":
        return _triangles(np.linspace(fmin_hz, fmax_hz, bands + 2), lines_hz)
    if scale == "bark":  # Hermansky's trapezoids, one Bark wide at the top
        distance = _barks(lines_hz) - _barks(bark_centres_hz(bands, fmin_hz, fmax_hz))[:, None]
        return 10 ** np.minimum(0, np.minimum(distance + 0.5, -2.5 * (distance - 0.5)))
    if scale == "gammatone":  # fourth order, evenly spaced in ERB: Ellis's approximation on an FFT
        shifted = np.geomspace(fmin_hz + _ERB_OFFSET_HZ, fmax_hz + _ERB_OFFSET_HZ, bands, endpoint=False)[:, None]
        return np.asarray((1 + ((lines_hz + _ERB_OFFSET_HZ - shifted) / (1.019 * shifted / _EAR_Q)) ** 2) ** -4)

    import librosa.filters  # slow to import

    if scale == "inverted_mel":  # the mel edges mirrored, so that the narrow bands are the high ones
        edges_hz = librosa.mel_frequencies(bands + 2, fmin=fmin_hz, fmax=fmax_hz, htk=True)
        return _triangles(fmin_hz + fmax_hz - edges_hz[::-1], lines_hz)
    with warnings.catch_warnings(action="ignore"):  # of 256 bands, the narrowest can be empty
        bank = librosa.filters.mel(sr=sample_rate, n_fft=fft_size, n_mels=bands, fmin=fmin_hz, fmax=fmax_hz)
    return bank.astype(np.float64)


def constant_q_atoms(
    centres_hz: Doubles, bins_per_octave: int, window_s: int, frames: int
) -> tuple[NDArray[np.int64], Doubles]:
    """Each atom's first FFT line, and its Hann spectrum (bins, frames) from there.

    Bandwidth is proportional to frequency plus an offset of a few Hz, as in Todisco's CQCC. Without
    it, the lowest atoms would be longer than the window.
    """
    relative = 2 ** (1 / bins_per_octave) - 2 ** (-1 / bins_per_octave)
    widths = np.minimum(relative * (centres_hz + _ERB_OFFSET_HZ) * window_s, frames)
    centres = centres_hz * window_s
    first = np.maximum(np.ceil(centres - widths / 2), 0).astype(np.int64)
    distance = (first[:, None] + np.arange(frames) - centres[:, None]) / widths[:, None]
    return first, np.where(np.abs(distance) < 0.5, np.cos(np.pi * distance) ** 2, 0)


def dct_basis(bands: int, coefficients: int) -> Doubles:
    """The first columns of the orthonormal DCT-II: (bands, coefficients)."""
    return np.asarray(scipy.fft.idct(np.eye(coefficients, bands), norm="ortho").T)


def constant_q_basis(centres_hz: Doubles, coefficients: int) -> Doubles:
    """CQCC's two linear steps as one: resample to even frequencies, 16 in the first octave, then the DCT."""
    even_hz = np.arange(centres_hz[0], centres_hz[-1], centres_hz[0] / 16)
    resampling = scipy.interpolate.make_interp_spline(centres_hz, np.eye(len(centres_hz)))(even_hz)
    return np.asarray(resampling.T @ dct_basis(len(even_hz), coefficients))
