"""Fits a whole model: subsystems first, then everything that must be tuned on held-out groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from earbone.model import Model, Subsystem
from earbone.parts import Floats
from earbone.progress import say
from earbone.scoring.summary import Pooled
from earbone.target import Classes, Scores, Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, targets_of
from earbone_trainer.corpus.splits import Fold
from earbone_trainer.fitting.fusion import choose_threshold, clip_outputs, fit_fusion
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.metrics import Predictions, ranking_figure


@dataclass(frozen=True)
class Fit:
    model: Model
    stages: Stages
    fold_models: Callable[[], list[Model]]
    """Each fold's own encoders and back ends, under the same fusion and threshold."""
    tuning: Predictions
    """For the held-out clips that chose the settings, the fusion and the threshold."""


def fit_model(recipe: Recipe, target: Target, clips: Sequence[Clip], folds: Sequence[Fold], cache: Cache) -> Fit:
    """Fit on `clips`, with settings, calibration and fusion from models fitted on each fold."""
    Stages(recipe, target, clips, cache).check()
    candidates: dict[str, list[list[Pooled]]] = {name: [] for name in recipe.subsystems}
    for number, fold in enumerate(folds, start=1):
        say(f"Fold {number} of {len(folds)}: fitting on {len(fold.fit)} clips, holding out {len(fold.held_out)}")
        stages = Stages(recipe, target, fold.fit, cache)
        for name in recipe.subsystems:
            candidates[name] += _outputs_by_setting(stages, name, fold.held_out)

    held_out = [clip for fold in folds for clip in fold.held_out]
    targets = targets_of(held_out)

    def pooled(windows: Sequence[Pooled]) -> Floats:
        return clip_outputs(windows, recipe.scope, np.ones(1))[:, 0]

    best, windows = {}, {}
    for name, by_clip in candidates.items():
        by_setting = list(zip(*by_clip, strict=True))
        best[name] = int(np.argmax([ranking_figure(pooled(w), targets, target) for w in by_setting]))
        windows[name] = by_setting[best[name]]
    fusion, fused = fit_fusion(windows, targets, target, recipe.scope)
    scores: Scores = target.scores(fused)
    threshold = None
    if isinstance(target, Classes) and target.outputs == 1:
        threshold = choose_threshold(scores[:, 0], targets, recipe.tuning.most_false_positives)

    def model_of(stages: Stages) -> Model:
        subsystems = {}
        for name, subsystem in recipe.subsystems.items():
            subsystems[name] = Subsystem(encoder=subsystem.encoder, back_end=stages.back_ends(name)[best[name]])
        return Model(
            target=target,
            scope=recipe.scope,
            embedder=stages.embedder(*dict.fromkeys(subsystem.encoder for subsystem in subsystems.values())),
            subsystems=subsystems,
            fusion=fusion,
            threshold=threshold,
            band_hz=min(recipe.grid.sample_rate, median_low(clip.audio.recorded_rate for clip in clips)) / 2,
        )

    def fold_models() -> list[Model]:
        return [model_of(Stages(recipe, target, fold.fit, cache)) for fold in folds]

    say(f"Fitting on all {len(clips)} clips")
    stages = Stages(recipe, target, clips, cache)
    calibrated = fusion.calibrate({name: pooled(clips) for name, clips in windows.items()})
    alone = {name: target.scores(outputs) for name, outputs in calibrated.items()}
    return Fit(model_of(stages), stages, fold_models, Predictions(held_out, target, threshold, scores, alone))


def _outputs_by_setting(stages: Stages, subsystem: str, clips: Sequence[Clip]) -> list[list[Pooled]]:
    """For each clip, its windows' raw outputs under each of the back end's settings."""
    recipe = stages.recipe.subsystems[subsystem]
    back_ends = stages.back_ends(subsystem)
    return [
        [Pooled(back_end(embeddings)[:, None], seconds) for back_end in back_ends]
        for embeddings, seconds in stages.embed(recipe.encoder, clips)
    ]
