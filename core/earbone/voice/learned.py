"""A small perceptron for the sounds that Silero does not take for speech: held vowels, coughs and breaths."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbone.backends import Linear
from earbone.parts import FloatArray, Floats, Part
from earbone.voice.frames import FRAME, SAMPLE_RATE, Mask, levels_db, loud_level_db

FFT_SIZE = 2 * FRAME  # so that the autocorrelation does not wrap around

_PITCH_LAGS = slice(SAMPLE_RATE // 500, SAMPLE_RATE // 65)
_WINDOW = np.hanning(FRAME).astype(np.float32)
_RANGE_DB = 50
_NEAR_FRAMES = 3
_AROUND_FRAMES = 15
_SURE_LOG_ODDS = 2
_WIDENED_FRAMES = 2


def frame_features(frames: Floats, filters: Floats) -> Floats:
    """(frames, features): the shape of the spectrum, how periodic it is, and how its level moves. All are near 1."""
    peaks = np.abs(frames).max(axis=1, keepdims=True) + 1e-30  # so that float32 holds the faintest frame's power
    spectra = np.fft.rfft(frames / peaks * _WINDOW, FFT_SIZE, norm="ortho")  # the default norm works in float64
    power = spectra.real**2 + spectra.imag**2 + 1e-20
    bands = power @ filters
    shape = np.log10(bands / bands.max(axis=1, keepdims=True) + 10 ** (-_RANGE_DB / 10))
    autocorrelation = np.fft.irfft(
        np.sqrt(power).astype(np.complex64)
    )  # the root keeps one strong line from looking like a pitch
    periodicity = 4 * autocorrelation[:, _PITCH_LAGS].max(axis=1) / autocorrelation[:, 0]

    levels = levels_db(frames)
    relative = (levels - loud_level_db(levels)).clip(min=-_RANGE_DB) / 10
    around = _neighbours(relative, _AROUND_FRAMES)
    movement = [relative, relative - around.min(axis=1), around.std(axis=1)]
    steadiness = _neighbours(periodicity, _NEAR_FRAMES).mean(axis=1)
    return np.column_stack([shape, periodicity, steadiness, *movement]).astype(np.float32)


def _neighbours(values: NDArray[Any], reach: int) -> NDArray[Any]:
    """(frames,) -> (frames, 2 * reach + 1)"""
    return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)


class LearnedVoice(Part):
    """Fitted on a bundle's own training clips, against generated noise."""

    filters: FloatArray
    """(FFT_SIZE // 2 + 1, bands)"""
    hidden: Linear
    output: Linear

    def __call__(self, frames: Floats) -> Mask:
        """Three sure frames in a row are enough, as a cough may be no longer. Widened, they count as sustained."""
        activations = self.hidden(frame_features(frames, self.filters)).clip(min=0)
        log_odds = self.output(activations).ravel()
        cores = np.asarray(_neighbours(log_odds > _SURE_LOG_ODDS, 1).all(axis=1))
        return np.asarray(_neighbours(cores, _WIDENED_FRAMES).any(axis=1))
