"""Cross-validation by group. Each fold gets a whole fit of its own, tuning included."""

from earbone.progress import say
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.loading import Corpus
from earbone_trainer.corpus.splits import Fold, join_twin_groups, make_folds
from earbone_trainer.errors import DataError
from earbone_trainer.evaluation.predictions import Predictions, predict_clips
from earbone_trainer.fitting.bundle import draft_bundle, saved_and_loaded
from earbone_trainer.fitting.model import fit_model
from earbone_trainer.recipes.recipe import Recipe


def outer_folds(recipe: Recipe, corpus: Corpus, count: int) -> list[Fold]:
    """Of every row but the test rows. As many folds as groups leaves one group out at a time."""
    if corpus.hides_speakers:
        raise DataError("This corpus names no speakers, so folds would mix them. Use `fit`, which measures on devel.")
    clips = join_twin_groups([clip for clip in corpus.clips if clip.row.split != "test"])
    groups = len({clip.group for clip in clips})
    if count > groups:
        raise DataError(f"{count} folds need as many groups, and the data has {groups}.")
    return make_folds(clips, corpus.target, count, recipe.seed)


def cross_validate(recipe: Recipe, corpus: Corpus, folds: list[Fold], cache: Cache) -> Predictions:
    inner_folds = [make_folds(fold.fit, corpus.target, recipe.tuning.folds, recipe.seed) for fold in folds]
    parts = []
    for number, (fold, inner) in enumerate(zip(folds, inner_folds, strict=True), start=1):
        say(f"Cross-validation fold {number} of {len(folds)}")
        if recipe.tuning.on == "devel":  # one inner fold takes devel's part
            fit = fit_model(recipe, corpus.target, inner[0].fit, inner[:1], cache)
        else:
            fit = fit_model(recipe, corpus.target, fold.fit, inner, cache)
        bundle = saved_and_loaded(draft_bundle(recipe, corpus, fit.model, fold.fit))
        parts.append(predict_clips(bundle, fold.held_out))
    return Predictions.concatenate(parts)
