"""Perceptual linear prediction (Hermansky 1990) and RASTA (Hermansky and Morgan 1994)."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from earbone.frontends.base import Stage, present
from earbone.parts import Doubles, FloatArray, Floats

_RASTA_TAPS = np.array([-0.2, -0.1, 0.0, 0.1, 0.2])
_RASTA_POLE = 0.94
_LOUDNESS_EXPONENT = 0.33
_FLOOR = 1e-9


def rasta_filter(logs: Doubles) -> Doubles:
    """Band-passes each column of (frames, bands) along time. As in Ellis's rastamat, the first four are 0."""
    filtered = np.zeros_like(logs)
    if len(logs) >= len(_RASTA_TAPS):
        filtered[len(_RASTA_TAPS) - 1 :] = sliding_window_view(logs, len(_RASTA_TAPS), axis=0) @ _RASTA_TAPS
    distance = 1
    while distance < len(logs):  # the pole's recursion, by doubling
        filtered[distance:] += _RASTA_POLE**distance * filtered[:-distance]
        distance *= 2
    return filtered


def levinson(lags: Doubles) -> tuple[Doubles, Doubles]:
    """From autocorrelations (order + 1, frames), the predictor polynomial of that shape and its error."""
    polynomial, error = np.zeros_like(lags), lags[0].copy()
    polynomial[0] = 1
    for order in range(1, len(lags)):
        reflection = -(polynomial[:order] * lags[order:0:-1]).sum(axis=0) / error
        polynomial[1 : order + 1] += reflection * polynomial[order - 1 :: -1]
        error *= 1 - reflection**2
    return polynomial, error


class Plp(Stage):
    """An all-pole model of each frame's Bark spectrum, as its cepstrum or its log spectrum.

    The 2019 paper gives only the count of coefficients. The model's order is one less than that,
    and the spectrum is sampled at as many frequencies, evenly in Bark.
    """

    kind: Literal["plp"] = "plp"
    equal_loudness: FloatArray
    """(bands,)"""
    rasta: bool
    output: Literal["cepstrum", "spectrum"]
    coefficients: int = Field(gt=1)

    def __call__(self, bark: Floats) -> Floats:
        features = np.full((*bark.shape[:3], self.coefficients), np.nan, np.float32)
        for place, channel in zip(features, bark, strict=True):
            if len(power := present(channel).astype(np.float64)):
                place[~np.isnan(channel[..., 0])] = self._features(power / (power.mean() + 1e-300) + _FLOOR).T
        return features

    def _features(self, power: Doubles) -> Doubles:
        if self.rasta:
            power = np.exp(rasta_filter(np.log(power)))
        loudness = (power * self.equal_loudness) ** _LOUDNESS_EXPONENT
        loudness[:, 0], loudness[:, -1] = loudness[:, 1], loudness[:, -2]  # the outer bands are cut in half
        polynomial, error = levinson(np.ascontiguousarray(np.fft.irfft(loudness)[:, : self.coefficients].T))
        if self.output == "spectrum":
            response = np.fft.rfft(polynomial, 2 * self.coefficients - 2, axis=0)
            return np.asarray(np.log(error) - 2 * np.log(np.abs(response)))
        cepstrum = np.empty_like(polynomial)
        cepstrum[0] = np.log(error)
        for n in range(1, self.coefficients):
            cepstrum[n] = -polynomial[n] - np.arange(1, n) / n @ (cepstrum[1:n] * polynomial[n - 1 : 0 : -1])
        return cepstrum
