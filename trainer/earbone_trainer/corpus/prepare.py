"""Reads and checks a whole corpus, before any slow work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from earbone.frontends import Compare
from earbone.frontends.chain import lineage
from earbone.frontends.compare import INSTALL_OPENSMILE
from earbone.progress import say
from earbone.target import Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.annotations import Names
from earbone_trainer.corpus.clips import Clip, load_clips
from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.rows import Source
from earbone_trainer.corpus.splits import conflicts
from earbone_trainer.errors import DataError, RecipeError, refuse_if_any, skip_or_refuse
from earbone_trainer.fitting.encoders import NetworkRecipe
from earbone_trainer.recipes.recipe import Recipe


@dataclass(frozen=True)
class Corpus:
    clips: list[Clip]
    target: Target
    synthetic: bool
    hides_speakers: bool


def prepare(recipe: Recipe, source: Source, cache: Cache) -> tuple[Recipe, Corpus]:
    """The corpus, and the recipe as far as this corpus and this installation can run it."""
    if not find_spec("opensmile"):
        front_ends = recipe.built_front_ends
        chains = {name: lineage(front_ends, encoder.source).values() for name, encoder in recipe.encoders.items()}
        needy = [name for name, chain in chains.items() if any(isinstance(part, Compare) for part in chain)]
        recipe = _without(recipe, needy, f"they need openSMILE. {INSTALL_OPENSMILE}")

    listing = read_listing(source, Names(next(iter(recipe.target.positives), recipe.task), "noise"))
    rows = recipe.target.merged(listing.rows)
    try:
        target = recipe.target.resolve([row for row in rows if row.split != "test"], events=recipe.scope == "events")
    except DataError as error:
        refuse_if_any([*listing.problems, str(error)])
        raise
    if recipe.augmentation.needs_two_classes and (target.kind != "classes" or target.outputs > 1):
        raise RecipeError("The recipe's augmentation mixes positives and negatives, so it takes two classes.")
    clips = load_clips(rows, target, recipe.grid.sample_rate, cache, listing.problems)
    skip_or_refuse(listing.problems, conflicts(clips), skip=source.skip_unusable)

    if all(clip.audio.channels == 1 for clip in clips if clip.row.split != "test"):
        networks = {name: part for name, part in recipe.encoders.items() if isinstance(part, NetworkRecipe)}
        arrays = [name for name, network in networks.items() if network.channels == "separate"]
        recipe = _without(recipe, arrays, "they fuse channels, and every clip is mono.").changed(channels=1)
    if listing.hides_speakers and recipe.tuning.on != "devel":
        say("This corpus names no speakers, so folds would mix them. Tuning on devel instead.")
        recipe = recipe.changed(tuning=recipe.tuning.model_copy(update={"on": "devel"}))
    return recipe, Corpus(clips, target, listing.synthetic, listing.hides_speakers)


def _without(recipe: Recipe, encoders: Sequence[str], reason: str) -> Recipe:
    dropped = [name for name, subsystem in recipe.subsystems.items() if subsystem.encoder in encoders]
    if len(dropped) == len(recipe.subsystems):
        raise RecipeError(f"None of the subsystems can run: {reason}")
    if dropped:
        say(f"Leaving out {', '.join(dropped)}: {reason}")
    return recipe.keeping(set(recipe.subsystems) - set(dropped))
