"""Designs the front ends' matrices, which the bundle then carries."""

from collections.abc import Mapping

import numpy as np
import scipy.signal

from earbone import frontends
from earbone.frontends import Decibels, FrontEnd
from earbone.grid import Grid
from earbone.parts import Doubles
from earbone_trainer.fitting import filter_banks
from earbone_trainer.recipes.front_ends import (
    CepstrumRecipe,
    ConstantQRecipe,
    FramedRecipe,
    FrontEndRecipe,
    GroupDelayRecipe,
    PlpRecipe,
    SpectrumRecipe,
)

_Recipes = Mapping[str, FrontEndRecipe]


def build_front_ends(recipes: _Recipes, grid: Grid) -> dict[str, FrontEnd]:
    """A ValueError says what cannot be built."""
    return {name: _build(recipe, recipes, grid) for name, recipe in recipes.items()}


def _build(recipe: FrontEndRecipe, recipes: _Recipes, grid: Grid) -> FrontEnd:
    match recipe:
        case SpectrumRecipe():
            return _spectrum(recipe, grid.sample_rate)
        case GroupDelayRecipe():
            settings = recipe.model_dump(exclude={"frame_s", "window"})
            return frontends.GroupDelay(**settings, window=_taper(recipe, grid.sample_rate))
        case ConstantQRecipe():
            return _constant_q(recipe, grid)
        case PlpRecipe():
            return _plp(recipe, recipes.get(recipe.source), grid.sample_rate)
        case CepstrumRecipe():
            basis = _cepstral_basis(recipe, recipes, grid.sample_rate)
            return frontends.Cepstrum(**recipe.model_dump(exclude={"coefficients"}), basis=basis)
    return recipe


def _taper(recipe: FramedRecipe, sample_rate: int) -> Doubles:
    length = round(recipe.frame_s * sample_rate) if recipe.frame_s else recipe.fft_size
    if length > min(recipe.fft_size, sample_rate):
        raise ValueError("a frame must be no longer than fft_size, or than 1 s")
    return np.asarray(scipy.signal.get_window(recipe.window, length))


def _limits_hz(recipe: SpectrumRecipe, sample_rate: int) -> tuple[float, float]:
    fmax_hz = recipe.fmax_hz or sample_rate / 2
    if not recipe.fmin_hz < fmax_hz <= sample_rate / 2:
        raise ValueError("fmin_hz and fmax_hz must rise, and lie within half the sample rate")
    return recipe.fmin_hz, fmax_hz


def _spectrum(recipe: SpectrumRecipe, sample_rate: int) -> frontends.Spectrum:
    limits_hz = _limits_hz(recipe, sample_rate)
    bank = filter_banks.filter_bank(recipe.scale, recipe.bands, sample_rate, recipe.fft_size, *limits_hz)
    return frontends.Spectrum(
        source=recipe.source,
        frames_per_s=recipe.frames_per_s,
        fft_size=recipe.fft_size,
        window=_taper(recipe, sample_rate),
        filters=np.where(bank > 1e-12, bank, 0).T,  # tiny weights would make slow, denormal products
    )


def _constant_q_centres_hz(recipe: ConstantQRecipe, sample_rate: int) -> Doubles:
    octaves_below_top = (recipe.bins + 1 - np.arange(recipe.bins)) / recipe.bins_per_octave
    return np.asarray(sample_rate / 2 * 2**-octaves_below_top)


def _constant_q(recipe: ConstantQRecipe, grid: Grid) -> frontends.ConstantQ:
    centres_hz = _constant_q_centres_hz(recipe, grid.sample_rate)
    first_lines, atoms = filter_banks.constant_q_atoms(centres_hz, recipe.bins_per_octave, grid.window_s, recipe.frames)
    samples = grid.window_s * grid.sample_rate
    return frontends.ConstantQ(source=recipe.source, samples=samples, first_lines=first_lines, atoms=atoms)


def _plp(recipe: PlpRecipe, bark: FrontEndRecipe | None, sample_rate: int) -> frontends.Plp:
    if not isinstance(bark, SpectrumRecipe) or bark.scale != "bark" or bark.bands < recipe.coefficients:
        raise ValueError("PLP reads a spectrum on the bark scale, with a band or more for each coefficient")
    centres_hz = filter_banks.bark_centres_hz(bark.bands, *_limits_hz(bark, sample_rate))
    return frontends.Plp(**recipe.model_dump(), equal_loudness=filter_banks.equal_loudness(centres_hz))


def _cepstral_basis(recipe: CepstrumRecipe, recipes: _Recipes, sample_rate: int) -> Doubles | None:
    bands = recipes.get(recipe.source)
    if isinstance(bands, Decibels):
        bands = recipes.get(bands.source)
    match bands:
        case PlpRecipe():
            return None
        case ConstantQRecipe():
            return filter_banks.constant_q_basis(_constant_q_centres_hz(bands, sample_rate), recipe.coefficients)
        case GroupDelayRecipe():
            return filter_banks.dct_basis(bands.fft_size // 2 + 1, recipe.coefficients)
        case SpectrumRecipe() if bands.bands >= recipe.coefficients:
            return filter_banks.dct_basis(bands.bands, recipe.coefficients)
    raise ValueError("a cepstrum reads decibels with a band for each coefficient, a group delay or PLP")
