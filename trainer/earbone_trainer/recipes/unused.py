"""Finds the settings that are stated and can have no effect."""

from collections.abc import Iterator

from earbone.frontends import Picture
from earbone.parts import Part
from earbone.target import Target, Thresholded, TwoClasses, Value
from earbone_trainer.recipes.back_ends import HeadRecipe, SvmRecipe
from earbone_trainer.recipes.encoders import ANIMALS, FrozenTrunkRecipe, NetworkRecipe, TrunkRecipe
from earbone_trainer.recipes.front_ends import CepstrumRecipe, PlpRecipe, SpectrumRecipe
from earbone_trainer.recipes.recipe import Recipe


def unused_settings(recipe: Recipe, target: Target, *, cross_validating: bool) -> list[str]:
    """A sentence for each."""
    return [
        *_of_the_whole(recipe, target),
        *_of_tuning(recipe, target, cross_validating=cross_validating),
        *_of_front_ends(recipe),
        *_of_encoders(recipe, target),
    ]


def _stated(part: Part, prefix: str, keys: list[str], reason: str) -> Iterator[str]:
    for key in keys:
        if key in part.model_fields_set:
            yield f"{prefix}{key} has no effect, because {reason}."


def _of_the_whole(recipe: Recipe, target: Target) -> Iterator[str]:
    if recipe.augmentation.is_active and not any(map(recipe.augments, recipe.encoders)):
        yield "augmentation has no effect, because every encoder has examples_per_clip = 0."
    if isinstance(recipe.target.positive, str) and not isinstance(target, TwoClasses):
        yield "target.positive has no effect, because there are not two classes."
    if not recipe.voice.find:
        yield from _stated(recipe.voice, "voice.", ["longest_pause_s", "learn"], "voice.find is false")
    if recipe.channels > 1 and not any(map(recipe.takes_array, recipe.encoders)):
        yield "channels has no effect, because no network's channels are 'stacked' or 'separate'."
    for name, subsystem in recipe.subsystems.items():
        encoder = recipe.encoders[subsystem.encoder]
        is_separate = isinstance(encoder, NetworkRecipe) and encoder.channels == "separate"
        if isinstance(subsystem.back_end, SvmRecipe) and not is_separate:
            prefix = f"subsystems.{name}.back_end."
            yield from _stated(subsystem.back_end, prefix, ["fuse"], "its network's channels are not 'separate'")


def _of_tuning(recipe: Recipe, target: Target, *, cross_validating: bool) -> Iterator[str]:
    tuning = recipe.tuning
    if not isinstance(target, Thresholded):
        yield from _stated(tuning, "tuning.", ["most_false_positives"], "this target has no threshold")
        yield from _stated(recipe, "", ["report_snrs_db"], "this target has no background")
    if cross_validating:
        yield from _stated(tuning, "tuning.", ["refit_with_devel"], "crossval has no devel rows")
        yield from _stated(
            recipe, "", ["report_sample_rates", "report_snrs_db"], "crossval measures the audio as it is"
        )
    elif tuning.on == "devel":
        yield from _stated(tuning, "tuning.", ["folds", "fold_groups"], "the tuning is on devel")
    elif tuning.fold_groups:
        yield from _stated(tuning, "tuning.", ["folds"], "tuning.fold_groups names the folds")


def _of_front_ends(recipe: Recipe) -> Iterator[str]:
    for name, front_end in recipe.front_ends.items():
        prefix = f"front_ends.{name}."
        if isinstance(front_end, SpectrumRecipe) and front_end.scale == "fft":
            yield from _stated(front_end, prefix, ["fmin_hz", "fmax_hz"], "the scale 'fft' keeps the highest lines")
        if isinstance(front_end, Picture) and front_end.frames is None:
            yield from _stated(front_end, prefix, ["fit"], "no count of frames is set")
        if isinstance(front_end, CepstrumRecipe) and isinstance(recipe.front_ends.get(front_end.source), PlpRecipe):
            yield from _stated(front_end, prefix, ["coefficients"], "its PLP source sets their count")


def _of_encoders(recipe: Recipe, target: Target) -> Iterator[str]:
    for name, encoder in recipe.encoders.items():
        prefix = f"encoders.{name}."
        back_ends = [subsystem.back_end for subsystem in recipe.subsystems.values() if subsystem.encoder == name]
        if all(isinstance(back_end, HeadRecipe) for back_end in back_ends):
            yield from _stated(encoder, prefix, ["examples_per_clip", "most_examples"], "only its own head reads it")
        elif not recipe.examples_per_clip(name):
            yield from _stated(encoder, prefix, ["most_examples"], "its back ends see each clip as it is")
        if isinstance(encoder, NetworkRecipe) and encoder.architecture != "trunk":
            keys = (
                ["blocks", "width"] if encoder.architecture == "timm" else ["blocks", "width", "network", "pretrained"]
            )
            yield from _stated(encoder, prefix, keys, f"its architecture is '{encoder.architecture}'")
        if isinstance(encoder, TrunkRecipe | FrozenTrunkRecipe) and encoder.network == ANIMALS:
            yield from _stated(encoder, prefix, ["blocks", "width"], f"the network '{ANIMALS}' has one shape")
        if isinstance(encoder, NetworkRecipe | TrunkRecipe) and isinstance(target, Value):
            yield from _stated(encoder.schedule, f"{prefix}schedule.", ["label_smoothing"], "the target is a value")
