"""Fits a whole model: subsystems first, then everything that must be tuned on held-out groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from earbone.bundle.manifest import Pretrained
from earbone.errors import DataError
from earbone.fusion import Fusion
from earbone.model import Model, Subsystem
from earbone.parts import Floats
from earbone.progress import say
from earbone.scoring.pooling import Pooled
from earbone.target import EventTarget, Target, Value
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, targets_of
from earbone_trainer.corpus.splits import Fold, require_every_class
from earbone_trainer.evaluation.metrics import ranking_metric
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.fitting.fusion import clip_outputs, fit_fusion
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.fitting.thresholds import fit_thresholds
from earbone_trainer.fitting.voice import SILERO, fit_voice_finder, voice_only
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.run_progress import next_step

_Candidates = list[list[Pooled]]
"""For each clip, its windows' raw outputs from each of a subsystem's candidate back ends."""


@dataclass(frozen=True)
class Fit:
    model: Model
    stages: Stages
    tuning: Predictions[Clip]
    """For the held-out clips that chose the settings, the fusion and the thresholds."""
    refit: Callable[[Sequence[Clip]], "Fit"]
    """Encoders and back ends fitted on other clips, under the same settings, fusion and thresholds."""

    @property
    def pretrained(self) -> dict[str, Pretrained]:
        voice = {"voice": SILERO} if self.model.voice else {}
        return voice | self.stages.pretrained()


@dataclass(frozen=True)
class _Tuned:
    """What held-out clips chose."""

    target: Target
    fusion: Fusion
    back_ends: dict[str, int]
    """Each subsystem's candidate."""
    predictions: Predictions[Clip]


def fit_model(recipe: Recipe, target: Target, clips: Sequence[Clip], folds: Sequence[Fold], cache: Cache) -> Fit:
    """Fit on `clips`, with settings, calibration and fusion from models fitted on each fold."""
    Stages(recipe, target, clips, cache).check()
    voice = fit_voice_finder(recipe.voice, clips, recipe.seed, cache) if recipe.voice.find else None
    originals: dict[Clip, Clip] = {}

    def as_scored(clips: Sequence[Clip]) -> list[Clip]:
        if voice is None:
            return list(clips)
        voices = voice_only(clips, voice, cache)
        originals.update(voices)
        return list(voices)

    scored_folds = [Fold(as_scored(fold.fit), as_scored(fold.held_out)) for fold in folds]
    tuned = _tune(recipe, _ranged(target, clips), scored_folds, cache)
    tuning = replace(tuned.predictions, clips=[originals.get(clip, clip) for clip in tuned.predictions.clips])

    def fit_on(clips: Sequence[Clip]) -> Fit:
        scored = as_scored(clips)
        if len(scored) < len(clips):
            _say_voiceless(clips, scored)
        say(f"Fitting on all {len(scored)} clips")
        stages = Stages(recipe, _ranged(target, clips), scored, cache)
        subsystems = {}
        for names in _subsystems_by_encoder(recipe):
            with next_step():
                for name in names:
                    back_end = stages.back_ends(name)[tuned.back_ends[name]]
                    subsystems[name] = Subsystem(encoder=recipe.subsystems[name].encoder, back_end=back_end)
        usual_rate = median_low(clip.audio.recorded_rate for clip in clips)
        model = Model(
            target=_ranged(tuned.target, clips),
            scope=recipe.scope,
            voice=voice,
            embedder=stages.embedder(*recipe.encoders),
            subsystems={name: subsystems[name] for name in recipe.subsystems},
            fusion=tuned.fusion,
            band_hz=min(recipe.grid.sample_rate, usual_rate) / 2,
        )
        return Fit(model, stages, tuning, fit_on)

    return fit_on(clips)


def _tune(recipe: Recipe, target: Target, folds: Sequence[Fold], cache: Cache) -> _Tuned:
    held_out: list[Clip] = []
    candidates: dict[str, _Candidates] = {name: [] for name in recipe.subsystems}
    for number, fold in enumerate(folds, start=1):
        require_every_class(fold.fit, target, "one of the folds, among the clips that can be scored")
        say(f"Fold {number} of {len(folds)}: fitting on {len(fold.fit)} clips, holding out {len(fold.held_out)}")
        stages = Stages(recipe, _ranged(target, fold.fit), fold.fit, cache)
        clips = fold.held_out + stages.tuning_copies(fold.held_out)
        held_out += clips
        for names in _subsystems_by_encoder(recipe):
            with next_step():
                for name in names:
                    candidates[name] += _candidate_outputs(stages, name, clips)
    targets = targets_of(held_out)

    def pooled(windows: Sequence[Pooled]) -> Floats:
        return clip_outputs(windows, recipe.scope, np.ones(1))[:, 0]

    chosen = {}
    windows = {}
    for name, by_clip in candidates.items():
        by_candidate = list(zip(*by_clip, strict=True))
        chosen[name] = int(np.argmax([ranking_metric(pooled(own), targets, target) for own in by_candidate]))
        windows[name] = by_candidate[chosen[name]]
    fusion, fused = fit_fusion(windows, targets, target, recipe.scope)
    scores = target.scores(fused)
    if isinstance(target, EventTarget) and recipe.tuning.most_false_positives is not None:
        target = fit_thresholds(target, scores, targets, recipe.tuning.most_false_positives)

    calibrated = fusion.calibrate({name: pooled(own) for name, own in windows.items()})
    alone = {name: target.scores(outputs) for name, outputs in calibrated.items()}
    originals = {clip for fold in folds for clip in fold.held_out}
    rows = [row for row, clip in enumerate(held_out) if clip in originals]
    return _Tuned(target, fusion, chosen, Predictions.of(held_out, target, scores, alone).select(rows))


def _subsystems_by_encoder(recipe: Recipe) -> list[list[str]]:
    subsystems = recipe.subsystems.items()
    return [[name for name, subsystem in subsystems if subsystem.encoder == encoder] for encoder in recipe.encoders]


def _say_voiceless(clips: Sequence[Clip], scored: Sequence[Clip]) -> None:
    kept = {clip.row for clip in scored}
    places = [clip.row.place for clip in clips if clip.row not in kept]
    say(
        f"Leaving out {len(clips) - len(scored)} clips in which no voice was found: {', '.join(places[:5])}."
        " To count such sounds as voice: --set voice.learn=true. For sounds of other kinds: --set voice.find=false"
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
