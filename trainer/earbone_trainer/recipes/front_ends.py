"""Front ends as recipes state them. One with no matrix to design is its own recipe, and comes from the core."""

from typing import Annotated, Literal

from pydantic import Field

from earbone.frontends import Compare, Concatenation, Decibels, Picture, Waveform
from earbone.frontends.base import AUDIO, Stage

Scale = Literal["mel", "inverted_mel", "linear", "bark", "gammatone", "fft"]


class FramedRecipe(Stage):
    source: str = AUDIO
    frames_per_s: int = Field(100, gt=0)
    fft_size: int = Field(512, ge=16)
    frame_s: float | None = Field(None, gt=0)
    """By default as long as the FFT."""
    window: Literal["hann", "hamming"] = "hann"


class SpectrumRecipe(FramedRecipe):
    kind: Literal["spectrum"]
    scale: Scale = "mel"
    bands: int = Field(64, gt=0)
    fmin_hz: float = Field(0, ge=0)
    fmax_hz: float | None = None
    """By default half the sample rate."""


class GroupDelayRecipe(FramedRecipe):
    """The 2019 paper gives no settings. These are Murthy and Gadde's exponents."""

    kind: Literal["group_delay"]
    alpha: float = 0.4
    gamma: float = 0.9
    lifter: int = Field(30, ge=2)


class ConstantQRecipe(Stage):
    """The defaults give the 2017 paper's 863 x 352: nine octaves that end at half the sample rate."""

    kind: Literal["constant_q"]
    source: str = AUDIO
    bins: int = Field(863, ge=4)
    bins_per_octave: int = Field(96, gt=0)
    frames: int = Field(352, gt=0)


class PlpRecipe(Stage):
    kind: Literal["plp"]
    rasta: bool = False
    output: Literal["cepstrum", "spectrum"] = "cepstrum"
    coefficients: int = Field(20, gt=1)


class CepstrumRecipe(Stage):
    kind: Literal["cepstrum"]
    coefficients: int = Field(20, gt=0)
    delta_order: int = Field(2, ge=0, le=2)
    delta_reach_frames: int = Field(2, ge=1, le=4)


FrontEndRecipe = Annotated[
    SpectrumRecipe
    | GroupDelayRecipe
    | ConstantQRecipe
    | PlpRecipe
    | CepstrumRecipe
    | Decibels
    | Picture
    | Waveform
    | Concatenation
    | Compare,
    Field(discriminator="kind"),
]
