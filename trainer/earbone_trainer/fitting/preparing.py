"""Checks a recipe and its corpus against each other and against this installation, before any slow work."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from earbone.frontends import Compare
from earbone.frontends.chain import whole_context
from earbone.frontends.compare import INSTALL_OPENSMILE
from earbone.progress import say
from earbone.target import Thresholded
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.loading import Corpus, load_corpus
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.errors import RecipeError
from earbone_trainer.fitting.front_ends import build_front_ends
from earbone_trainer.recipes.encoders import NetworkRecipe
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.recipes.unused import unused_settings


def prepare(
    recipe: Recipe, source: CorpusSource, cache: Cache, *, cross_validating: bool = False
) -> tuple[Recipe, Corpus]:
    """The corpus, and the recipe as far as this corpus and this installation can run it."""
    _check_front_ends(recipe)
    recipe = _for_installation(recipe)
    corpus = load_corpus(recipe, source, cache)
    recipe = _for_corpus(recipe, corpus)
    for sentence in unused_settings(recipe, corpus.target, cross_validating=cross_validating):
        say(sentence)
    return recipe, corpus


def _check_front_ends(recipe: Recipe) -> None:
    try:
        front_ends = build_front_ends(recipe.front_ends, recipe.grid)
        if recipe.grid.shared:
            for encoder in recipe.encoders.values():
                whole_context(front_ends, encoder)
    except ValueError as error:
        raise RecipeError(f"The recipe is not valid: {error}.") from error


def _for_installation(recipe: Recipe) -> Recipe:
    def needs_opensmile(encoder: str) -> bool:
        return any(isinstance(front_end, Compare) for front_end in recipe.front_ends_of(encoder).values())

    if not find_spec("opensmile"):
        encoders = list(filter(needs_opensmile, recipe.encoders))
        recipe = _without(recipe, encoders, f"they need openSMILE. {INSTALL_OPENSMILE}")
    if recipe.voice.find and not find_spec("silero_vad"):
        raise RecipeError("Finding the voice needs Silero VAD. In the repository, run: pip install '.[train]'")
    if any(subsystem.back_end.kind == "trees" for subsystem in recipe.subsystems.values()):
        try:
            import_module("lightgbm")
        except OSError as error:
            raise RecipeError(f"LightGBM needs the system's OpenMP library (libgomp1, libomp): {error}") from error
    return recipe


def _for_corpus(recipe: Recipe, corpus: Corpus) -> Recipe:
    if recipe.augmentation.needs_negatives and not isinstance(corpus.target, Thresholded):
        raise RecipeError("The recipe's augmentation mixes positives and negatives, so it takes two classes or events.")
    if all(clip.audio.channels == 1 for clip in corpus.clips if clip.row.is_training):
        separate = [
            name
            for name, encoder in recipe.encoders.items()
            if isinstance(encoder, NetworkRecipe) and encoder.channels == "separate"
        ]
        recipe = _without(recipe, separate, "they fuse channels, and every clip is mono.")
        recipe = recipe.model_copy(update={"channels": 1})
    if corpus.is_challenge and recipe.tuning.on != "devel":
        say("This corpus names no speakers, so folds would mix them. Tuning on devel instead.")
        recipe = recipe.model_copy(update={"tuning": recipe.tuning.model_copy(update={"on": "devel"})})
    return recipe


def _without(recipe: Recipe, encoders: Sequence[str], reason: str) -> Recipe:
    dropped = [name for name, subsystem in recipe.subsystems.items() if subsystem.encoder in encoders]
    if len(dropped) == len(recipe.subsystems):
        raise RecipeError(f"None of the subsystems can run: {reason}")
    if dropped:
        say(f"Leaving out {', '.join(dropped)}: {reason}")
    return recipe.keeping(set(recipe.subsystems) - set(dropped))
