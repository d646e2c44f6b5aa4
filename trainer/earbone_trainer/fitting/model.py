"""Fits a whole model: subsystems first, then everything that must be tuned on held-out groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from earbone.model import Model, Subsystem
from earbone.parts import Floats
from earbone.progress import say
from earbone.scoring.pooling import Pooled
from earbone.target import EventTarget, Target, Value
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, targets_of
from earbone_trainer.corpus.splits import Fold
from earbone_trainer.errors import DataError
from earbone_trainer.evaluation.metrics import ranking_metric
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.fitting.fusion import clip_outputs, fit_fusion
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.fitting.thresholds import fit_thresholds
from earbone_trainer.recipes.recipe import Recipe

_Candidates = list[list[Pooled]]
"""For each clip, its windows' raw outputs from each of a subsystem's candidate back ends."""


@dataclass(frozen=True)
class Fit:
    model: Model
    stages: Stages
    fold_models: Callable[[], list[Model]]
    """Each fold's own encoders and back ends, under the same fusion and thresholds."""
    tuning: Predictions
    """For the held-out clips that chose the settings, the fusion and the thresholds."""


def fit_model(recipe: Recipe, target: Target, clips: Sequence[Clip], folds: Sequence[Fold], cache: Cache) -> Fit:
    """Fit on `clips`, with settings, calibration and fusion from models fitted on each fold."""
    stages = Stages(recipe, _ranged(target, clips), clips, cache)
    stages.check()
    held_out = [clip for fold in folds for clip in fold.held_out]
    targets = targets_of(held_out)

    def stages_of(fold: Fold) -> Stages:
        return Stages(recipe, _ranged(target, fold.fit), fold.fit, cache)

    def pooled(windows: Sequence[Pooled]) -> Floats:
        return clip_outputs(windows, recipe.scope, np.ones(1))[:, 0]

    candidates: dict[str, _Candidates] = {name: [] for name in recipe.subsystems}
    for number, fold in enumerate(folds, start=1):
        say(f"Fold {number} of {len(folds)}: fitting on {len(fold.fit)} clips, holding out {len(fold.held_out)}")
        fold_stages = stages_of(fold)
        for name in recipe.subsystems:
            candidates[name] += _candidate_outputs(fold_stages, name, fold.held_out)

    chosen = {}
    windows = {}
    for name, by_clip in candidates.items():
        by_candidate = list(zip(*by_clip, strict=True))
        chosen[name] = int(np.argmax([ranking_metric(pooled(own), targets, target) for own in by_candidate]))
        windows[name] = by_candidate[chosen[name]]
    fusion, fused = fit_fusion(windows, targets, target, recipe.scope)
    tuned = stages.target
    scores = tuned.scores(fused)
    if isinstance(tuned, EventTarget) and recipe.tuning.most_false_positives is not None:
        tuned = fit_thresholds(tuned, scores, targets, recipe.tuning.most_false_positives)
    calibrated = fusion.calibrate({name: pooled(own) for name, own in windows.items()})
    alone = {name: tuned.scores(outputs) for name, outputs in calibrated.items()}

    def model_of(stages: Stages) -> Model:
        subsystems = {
            name: Subsystem(encoder=subsystem.encoder, back_end=stages.back_ends(name)[chosen[name]])
            for name, subsystem in recipe.subsystems.items()
        }
        usual_rate = median_low(clip.audio.recorded_rate for clip in clips)
        return Model(
            target=tuned,
            scope=recipe.scope,
            embedder=stages.embedder(*recipe.encoders),
            subsystems=subsystems,
            fusion=fusion,
            band_hz=min(recipe.grid.sample_rate, usual_rate) / 2,
        )

    say(f"Fitting on all {len(clips)} clips")
    return Fit(
        model=model_of(stages),
        stages=stages,
        fold_models=lambda: [model_of(stages_of(fold)) for fold in folds],
        tuning=Predictions.of(held_out, tuned, scores, alone),
    )


def _ranged(target: Target, clips: Sequence[Clip]) -> Target:
    """A value's range is that of the clips that are fitted on, so that no held-out label has a say."""
    if not isinstance(target, Value):
        return target
    values = [value for clip in clips for value in clip.target]
    if min(values) == max(values):
        raise DataError(f"Every clip that a fold is fitted on has the value {values[0]:g}. Add groups with others.")
    return Value(lowest=min(values), highest=max(values))


def _candidate_outputs(stages: Stages, subsystem: str, clips: Sequence[Clip]) -> _Candidates:
    back_ends = stages.back_ends(subsystem)
    embedded = stages.embed(stages.recipe.subsystems[subsystem].encoder, clips)
    return [
        [Pooled(back_end(embeddings)[:, None], seconds) for back_end in back_ends] for embeddings, seconds in embedded
    ]
