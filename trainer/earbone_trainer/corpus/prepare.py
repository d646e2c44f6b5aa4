"""Reads and checks a whole corpus, before any slow work starts."""

from dataclasses import dataclass
from pathlib import Path

from earbone.target import Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, load_clips
from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.splits import conflicts
from earbone_trainer.errors import DataError, RecipeError, refuse_if_any
from earbone_trainer.recipe import Recipe


@dataclass(frozen=True)
class Corpus:
    clips: list[Clip]
    target: Target
    synthetic: bool


def prepare_corpus(recipe: Recipe, data: Path, cache: Cache) -> Corpus:
    listing = read_listing(data)
    try:
        rows = [row for row in listing.rows if row.split != "test"]
        target = recipe.target.resolve(rows, events=recipe.scope == "events")
    except DataError as error:
        refuse_if_any([*listing.problems, str(error)])
        raise
    if recipe.augmentation.needs_two_classes and (target.kind != "classes" or target.outputs > 1):
        raise RecipeError("The recipe's augmentation mixes positives and negatives, so it takes two classes.")
    clips = load_clips(listing.rows, target, recipe.grid.sample_rate, cache, listing.problems)
    refuse_if_any(listing.problems + conflicts(clips))
    return Corpus(clips, target, listing.synthetic)
