"""Front ends as recipes state them. librosa designs the matrices, and the bundle carries them."""

import warnings
from typing import Annotated, Literal

import numpy as np
import scipy.signal
from pydantic import Field

from earbone.frontends import Cepstrum, Decibels, FrontEnd, Spectrum
from earbone.parts import Floats, Part


class SpectrumRecipe(Part):
    kind: Literal["spectrum"]
    source: Literal["audio"] = "audio"
    frames_per_s: int = Field(100, gt=0)
    fft_size: int = Field(512, ge=16)
    frame_s: float | None = Field(None, gt=0)
    """By default as long as the FFT."""
    window: Literal["hann", "hamming"] = "hann"
    scale: Literal["mel"] = "mel"
    bands: int = Field(64, gt=0)
    fmin_hz: float = Field(0, ge=0)
    fmax_hz: float | None = None

    def build(self, sample_rate: int) -> Spectrum:
        length = round(self.frame_s * sample_rate) if self.frame_s else self.fft_size
        if not sample_rate / self.frames_per_s <= length <= min(self.fft_size, sample_rate):
            raise ValueError("a frame must be at least as long as the hop, and no longer than fft_size or 1 s")
        if not self.fmin_hz < (self.fmax_hz or sample_rate / 2) <= sample_rate / 2:
            raise ValueError("fmin_hz and fmax_hz must rise, and lie within half the sample rate")
        return Spectrum(
            frames_per_s=self.frames_per_s,
            fft_size=self.fft_size,
            window=scipy.signal.get_window(self.window, length),
            filters=self._filters(sample_rate).T,
        )

    def _filters(self, sample_rate: int) -> Floats:
        import librosa.filters  # slow to import

        with warnings.catch_warnings(action="ignore"):  # the papers' narrowest bands are empty
            return librosa.filters.mel(
                sr=sample_rate, n_fft=self.fft_size, n_mels=self.bands, fmin=self.fmin_hz, fmax=self.fmax_hz
            ).astype(np.float32)


FrontEndRecipe = Annotated[SpectrumRecipe | Decibels | Cepstrum, Field(discriminator="kind")]


def build_front_end(recipe: FrontEndRecipe, sample_rate: int) -> FrontEnd:
    """A front end with nothing to design is its own recipe."""
    return recipe.build(sample_rate) if isinstance(recipe, SpectrumRecipe) else recipe
