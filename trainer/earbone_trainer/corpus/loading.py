"""Reads and checks a whole corpus, before any slow work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from earbone.bundle.manifest import Manifest
from earbone.errors import DataError
from earbone.model import Model
from earbone.progress import say
from earbone.target import MultiLabel, Target, Thresholded, Value
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, by_class
from earbone_trainer.corpus.cutting import load_clips
from earbone_trainer.corpus.labels import name_rows, require_known_labels, resolve_target
from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.missing_codes import without_missing_codes
from earbone_trainer.corpus.rows import CorpusSource, Listing, Row
from earbone_trainer.corpus.splits import conflicts, with_enough_groups
from earbone_trainer.errors import refuse_if_any, skip_or_refuse
from earbone_trainer.recipes.loading import with_merge
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.recipes.target import TargetRecipe

_NO_GROUPS = (
    "No groups are stated, so each file is one. If a speaker or a site has several files, the figures will be higher"
    " than on new ones. To prevent that, name them in a column `group`, or in a folder under each class's."
)


@dataclass(frozen=True)
class Corpus:
    clips: list[Clip]
    target: Target
    synthetic: bool
    is_challenge: bool
    skipped_rows: int


def load_corpus(recipe: Recipe, source: CorpusSource, cache: Cache) -> Corpus:
    """Its training rows define the target."""
    listing = _listing(source, recipe.channels)
    rows = name_rows(
        listing, recipe.target, plain_mark=_plain_mark(recipe, listing), background=recipe.target.background
    )
    training_rows = [row for row in rows if row.is_training]
    try:
        if rows and not training_rows:
            raise DataError("There are no labelled rows in the train split.")
        target = resolve_target(recipe, training_rows)
    except DataError as error:
        refuse_if_any([*listing.problems, str(error)])
        raise
    if isinstance(target, Value):
        rows = without_missing_codes(rows, listing.problems)
    clips = load_clips(rows, target, recipe.scope, recipe.grid, cache, listing.problems)
    skip_or_refuse(listing.problems, conflicts(clips), skip=source.skip_unusable)
    if not (listing.annotated or listing.is_challenge or any(row.group for row in rows)):
        say(_NO_GROUPS)
    if isinstance(target, MultiLabel):
        if not by_class(clips, target)[target.background]:
            cause = f"Finding events takes audio without them too, and no row is '{target.background}'."
            raise DataError(f"{cause} If another label means that, add --set target.background=LABEL.")
        clips = with_enough_groups(clips, target)
    return Corpus(clips, target, listing.synthetic, listing.is_challenge, len(listing.problems))


def _plain_mark(recipe: Recipe, listing: Listing) -> str | None:
    """The class of a mark that has no label. Among marks of many classes, that cannot be known."""
    if recipe.target.kind == "multilabel" and any(row.label for row in listing.rows):
        return None
    return recipe.target.positives[0] if recipe.target.positives else recipe.task


def listing_for(manifest: Manifest, source: CorpusSource, settings: Sequence[str]) -> Listing:
    """A corpus for a stored bundle. Its labels are joined as the bundle's own were, unless the settings say how."""
    target = manifest.model.target
    recipe = with_merge(TargetRecipe.model_validate(manifest.training.recipe["target"]), settings)
    plain_mark = None
    background = recipe.background
    if isinstance(target, Thresholded):
        plain_mark = target.positives[0] if target.outputs == 1 else None
        background = target.negative
    listing = _listing(source, manifest.model.embedder.channels)
    rows = name_rows(listing, recipe, plain_mark=plain_mark, background=background)
    require_known_labels(target, rows)
    if isinstance(target, Value):
        rows = without_missing_codes(rows, listing.problems)
    return replace(listing, rows=rows)


def clips_for(model: Model, rows: Sequence[Row], cache: Cache, problems: list[str]) -> list[Clip]:
    return load_clips(rows, model.target, model.scope, model.embedder.grid, cache, problems)


def _listing(source: CorpusSource, channels_together: int) -> Listing:
    """A model of an array needs every channel, whichever one a mark was drawn on."""
    listing = read_listing(source)
    if channels_together > 1:
        listing.rows = [replace(row, channel=None) for row in listing.rows]
    return listing
