"""Cross-validation by group. Each fold gets a whole fit of its own, tuning included."""

from collections.abc import Iterator

from earbone.bundle.manifest import Manifest
from earbone.errors import DataError
from earbone.progress import say
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.loading import Corpus
from earbone_trainer.corpus.splits import Fold, join_twin_groups, make_folds, named_folds
from earbone_trainer.evaluation.predictions import Predictions, predict_clips
from earbone_trainer.fitting.bundle import draft_bundle, saved_and_loaded
from earbone_trainer.fitting.costs import planned_steps
from earbone_trainer.fitting.model import fit_model
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.run_progress import RunProgress


def outer_folds(recipe: Recipe, corpus: Corpus, count: int) -> list[Fold]:
    """Of every row but the test rows. As many folds as groups leaves one group out at a time."""
    if corpus.is_challenge:
        raise DataError("This corpus names no speakers, so folds would mix them. Use `fit`, which measures on devel.")
    clips = join_twin_groups([clip for clip in corpus.clips if clip.row.split != "test"])
    if recipe.tuning.fold_groups:
        return named_folds(clips, corpus.target, recipe.tuning.fold_groups)
    groups = len({clip.group for clip in clips})
    if count > groups:
        raise DataError(f"{count} folds need as many groups, and the data has {groups}.")
    return make_folds(clips, corpus.target, count, recipe.seed)


def cross_validate(recipe: Recipe, corpus: Corpus, folds: list[Fold], cache: Cache) -> Predictions[Clip]:
    bundles = fold_bundles(recipe, corpus, folds, cache)
    return Predictions.concatenate([predict_clips(bundle, fold.held_out) for fold, bundle in bundles])


def fold_bundles(recipe: Recipe, corpus: Corpus, folds: list[Fold], cache: Cache) -> Iterator[tuple[Fold, Manifest]]:
    """Each fold, and a bundle that knows nothing of its held-out clips."""
    on_devel = recipe.tuning.on == "devel"  # one inner fold then takes devel's part
    inner_folds = []
    sizes = []
    for fold in folds:
        inner = make_folds(fold.fit, corpus.target, recipe.tuning.folds, recipe.seed)
        inner_folds.append(inner[:1] if on_devel else inner)
        sizes += [len(part.fit) for part in inner_folds[-1]]
        sizes.append(0 if on_devel else len(fold.fit))

    with RunProgress(planned_steps(recipe, sizes)):
        for number, (fold, inner) in enumerate(zip(folds, inner_folds, strict=True), start=1):
            say(f"Cross-validation fold {number} of {len(folds)}")
            fit = fit_model(recipe, corpus.target, inner[0].fit if on_devel else fold.fit, inner, cache)
            yield fold, saved_and_loaded(draft_bundle(recipe, corpus, fit, fold.fit))
