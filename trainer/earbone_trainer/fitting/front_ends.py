"""Front ends as recipes state them. The trainer designs their matrices, and the bundle carries them."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
import scipy.signal
from pydantic import Field

from earbone import frontends
from earbone.frontends import Compare, Concatenation, Decibels, FrontEnd, Picture, Waveform
from earbone.frontends.base import AUDIO, Stage
from earbone.grid import Grid
from earbone_trainer.fitting import filter_banks
from earbone_trainer.fitting.filter_banks import Doubles, Scale


class _Framed(Stage):
    source: str = AUDIO
    frames_per_s: int = Field(100, gt=0)
    fft_size: int = Field(512, ge=16)
    frame_s: float | None = Field(None, gt=0)
    """By default as long as the FFT."""
    window: Literal["hann", "hamming"] = "hann"

    def taper(self, sample_rate: int) -> Doubles:
        length = round(self.frame_s * sample_rate) if self.frame_s else self.fft_size
        if length > min(self.fft_size, sample_rate):
            raise ValueError("a frame must be no longer than fft_size, or than 1 s")
        return np.asarray(scipy.signal.get_window(self.window, length))


class SpectrumRecipe(_Framed):
    kind: Literal["spectrum"]
    scale: Scale = "mel"
    bands: int = Field(64, gt=0)
    fmin_hz: float = Field(0, ge=0)
    fmax_hz: float | None = None
    """By default half the sample rate."""

    def limits_hz(self, sample_rate: int) -> tuple[float, float]:
        if not self.fmin_hz < (fmax_hz := self.fmax_hz or sample_rate / 2) <= sample_rate / 2:
            raise ValueError("fmin_hz and fmax_hz must rise, and lie within half the sample rate")
        return self.fmin_hz, fmax_hz

    def build(self, grid: Grid, _: "Recipes") -> frontends.Spectrum:
        rate = grid.sample_rate
        bank = filter_banks.filter_bank(self.scale, self.bands, rate, self.fft_size, *self.limits_hz(rate))
        return frontends.Spectrum(
            source=self.source,
            frames_per_s=self.frames_per_s,
            fft_size=self.fft_size,
            window=self.taper(rate),
            filters=np.where(bank > 1e-12, bank, 0).T,  # tiny weights would make slow, denormal products
        )


class GroupDelayRecipe(_Framed):
    """The 2019 paper gives no settings. These are Murthy and Gadde's exponents."""

    kind: Literal["group_delay"]
    alpha: float = 0.4
    gamma: float = 0.9
    lifter: int = Field(30, ge=2)

    def build(self, grid: Grid, _: "Recipes") -> frontends.GroupDelay:
        settings = self.model_dump(exclude={"frame_s", "window"})
        return frontends.GroupDelay(**settings, window=self.taper(grid.sample_rate))


class ConstantQRecipe(Stage):
    """The defaults give the 2017 paper's 863 x 352: nine octaves that end at half the sample rate."""

    kind: Literal["constant_q"]
    source: str = AUDIO
    bins: int = Field(863, ge=4)
    bins_per_octave: int = Field(96, gt=0)
    frames: int = Field(352, gt=0)

    def centres_hz(self, sample_rate: int) -> Doubles:
        return np.asarray(sample_rate / 2 * 2 ** ((np.arange(self.bins) - self.bins - 1) / self.bins_per_octave))

    def build(self, grid: Grid, _: "Recipes") -> frontends.ConstantQ:
        centres_hz = self.centres_hz(grid.sample_rate)
        first, atoms = filter_banks.constant_q_atoms(centres_hz, self.bins_per_octave, grid.window_s, self.frames)
        samples = grid.window_s * grid.sample_rate
        return frontends.ConstantQ(source=self.source, samples=samples, first_lines=first, atoms=atoms)


class PlpRecipe(Stage):
    kind: Literal["plp"]
    rasta: bool = False
    output: Literal["cepstrum", "spectrum"] = "cepstrum"
    coefficients: int = Field(20, gt=1)

    def build(self, grid: Grid, recipes: "Recipes") -> frontends.Plp:
        bark = recipes.get(self.source)
        if not isinstance(bark, SpectrumRecipe) or bark.scale != "bark" or bark.bands < self.coefficients:
            raise ValueError("PLP reads a spectrum on the bark scale, with a band or more for each coefficient")
        centres_hz = filter_banks.bark_centres_hz(bark.bands, *bark.limits_hz(grid.sample_rate))
        return frontends.Plp(**self.model_dump(), equal_loudness=filter_banks.equal_loudness(centres_hz))


class CepstrumRecipe(Stage):
    kind: Literal["cepstrum"]
    coefficients: int = Field(20, gt=0)
    delta_order: int = Field(2, ge=0, le=2)
    delta_reach_frames: int = Field(2, ge=1, le=4)

    def build(self, grid: Grid, recipes: "Recipes") -> frontends.Cepstrum:
        bands = recipes.get(self.source)
        if isinstance(bands, Decibels):
            bands = recipes.get(bands.source)
        match bands:
            case PlpRecipe():
                basis = None
            case ConstantQRecipe():
                basis = filter_banks.constant_q_basis(bands.centres_hz(grid.sample_rate), self.coefficients)
            case GroupDelayRecipe():
                basis = filter_banks.dct_basis(bands.fft_size // 2 + 1, self.coefficients)
            case SpectrumRecipe() if bands.bands >= self.coefficients:
                basis = filter_banks.dct_basis(bands.bands, self.coefficients)
            case _:
                raise ValueError("a cepstrum reads decibels with a band for each coefficient, a group delay or PLP")
        return frontends.Cepstrum(**self.model_dump(exclude={"coefficients"}), basis=basis)


_Designed = SpectrumRecipe | GroupDelayRecipe | ConstantQRecipe | PlpRecipe | CepstrumRecipe
FrontEndRecipe = Annotated[
    _Designed | Decibels | Picture | Waveform | Concatenation | Compare, Field(discriminator="kind")
]
Recipes = Mapping[str, FrontEndRecipe]


def build_front_ends(recipes: Recipes, grid: Grid) -> dict[str, FrontEnd]:
    """A front end with nothing to design is its own recipe."""
    return {name: part.build(grid, recipes) if isinstance(part, _Designed) else part for name, part in recipes.items()}
