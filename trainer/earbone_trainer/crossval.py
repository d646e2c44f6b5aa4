"""Cross-validation by group. Each fold gets a whole fit of its own, tuning included."""

from collections.abc import Iterator

import numpy as np

from earbone.progress import say
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.prepare import Corpus
from earbone_trainer.corpus.splits import Fold, join_twin_groups, make_folds
from earbone_trainer.errors import DataError
from earbone_trainer.evaluate import predict_clips
from earbone_trainer.fit import draft_bundle, saved_and_loaded
from earbone_trainer.fitting.model import fit_model
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.metrics import Predictions


def outer_folds(recipe: Recipe, corpus: Corpus, count: int) -> list[Fold]:
    """Of every row but the test rows. As many folds as groups leaves one group out at a time."""
    if corpus.hides_speakers:
        raise DataError("This corpus names no speakers, so folds would mix them. Use `fit`, which measures on devel.")
    clips = join_twin_groups([clip for clip in corpus.clips if clip.row.split != "test"])
    if count > (groups := len({clip.group for clip in clips})):
        raise DataError(f"{count} folds need as many groups, and the data has {groups}.")
    return make_folds(clips, corpus.target, count, recipe.seed)


def cross_validate(recipe: Recipe, corpus: Corpus, folds: list[Fold], cache: Cache) -> Predictions:
    inner = [make_folds(fold.fit, corpus.target, recipe.tuning.folds, recipe.seed) for fold in folds]

    def by_fold() -> Iterator[Predictions]:
        for number, (fold, tuning) in enumerate(zip(folds, inner, strict=True), start=1):
            say(f"Cross-validation fold {number} of {len(folds)}")
            if recipe.tuning.on == "devel":  # one inner fold takes devel's part
                fit = fit_model(recipe, corpus.target, tuning[0].fit, tuning[:1], cache)
            else:
                fit = fit_model(recipe, corpus.target, fold.fit, tuning, cache)
            yield predict_clips(saved_and_loaded(draft_bundle(recipe, corpus, fit, fold.fit)), fold.held_out)

    parts = list(by_fold())
    thresholds = [part.thresholds for part in parts if part.thresholds is not None]
    return Predictions(
        clips=[clip for part in parts for clip in part.clips],
        target=corpus.target,
        threshold=np.concatenate(thresholds) if thresholds else None,
        fused=np.concatenate([part.fused for part in parts]),
        subsystems={name: np.concatenate([part.subsystems[name] for part in parts]) for name in recipe.subsystems},
    )
