"""Rough costs of a run's steps, for the time that is left. A step is one encoder with its back ends."""

from collections.abc import Sequence

from earbone_trainer.recipes.encoders import NetworkRecipe, SpeechEncoderRecipe, TrunkRecipe
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.run_progress import Step

# Against embedding one window with Fisher vectors.
_TRUNK_EXAMPLE = 2
_NETWORK_EXAMPLE = 40
_SPEECH_ENCODER_WINDOW = 15


def planned_steps(recipe: Recipe, fit_sizes: Sequence[int]) -> list[Step]:
    """For fits on these counts of clips, one after another."""
    steps = []
    for number, clips in enumerate(fit_sizes):
        for name, encoder in recipe.encoders.items():
            windows = clips + min(recipe.examples_per_clip(name) * clips, encoder.most_examples)
            if isinstance(encoder, SpeechEncoderRecipe) and number == 0:  # later fits find its embeddings in the cache
                steps.append(Step(f"{name}, for the first time", windows * _SPEECH_ENCODER_WINDOW))
            elif isinstance(encoder, TrunkRecipe | NetworkRecipe) and clips:
                examples = encoder.schedule.steps(clips) * encoder.schedule.batch_size
                each = _TRUNK_EXAMPLE if isinstance(encoder, TrunkRecipe) else _NETWORK_EXAMPLE
                steps.append(Step(name, (windows + examples) * each))
            else:
                steps.append(Step(name, windows))
    return steps
