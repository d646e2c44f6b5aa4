"""A baseline that sees only a clip's length, level and bandwidth. If it does well, so can a model that cheats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.signal
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from earbone.bundle.manifest import Evaluation
from earbone.frontends.base import present
from earbone.parts import Floats
from earbone.target import MultiClass, Scores, Target, Value
from earbone_trainer.corpus.clips import Clip, targets_of
from earbone_trainer.corpus.splits import Fold
from earbone_trainer.evaluation.predictions import Predictions

SHORTCUT = "Length, level and bandwidth alone"

_MEASURED_S = 30
_MOST_OF_THE_GAIN = 0.85
_LEAST_GAIN = 0.15
_FRAME = 256
_EMPTY_BAND = 1e-6  # of the strongest line's power


def with_shortcut(predictions: Predictions[Clip], folds: Sequence[Fold]) -> Predictions[Clip]:
    """As one more subsystem. The predictions are of the folds' held-out clips."""
    if not predictions.clips:
        return predictions
    clips = {clip for fold in folds for clip in fold.fit + fold.held_out}
    features = {clip: _features(clip) for clip in clips}
    scores: dict[Clip, NDArray[np.float64]] = {}
    for fold in folds:
        known = np.array([features[clip] for clip in fold.fit])
        asked = np.array([features[clip] for clip in fold.held_out])
        found = _forest_scores(known, targets_of(fold.fit), asked, predictions.target)
        scores |= dict(zip(fold.held_out, found, strict=True))
    in_order = np.array([scores[clip] for clip in predictions.clips])
    return replace(predictions, subsystems=predictions.subsystems | {SHORTCUT: in_order})


def rivals_the_model(evaluation: Evaluation) -> bool:
    """Whether the baseline is clearly above chance, and has most of what the model gains over chance."""
    name, model = next(iter(evaluation.fused.items()))
    baseline = evaluation.subsystems[SHORTCUT].get(name)
    if baseline is None:
        return False
    chance = 0.5 if name == "auc" else 0  # and for many classes, somewhat more
    return baseline.value - chance >= max(_LEAST_GAIN, _MOST_OF_THE_GAIN * (model.value - chance))


def _features(clip: Clip) -> tuple[float, float, float]:
    sound = present(clip.read(0, _MEASURED_S * clip.sample_rate)[None, clip.live_channels[0]])
    if len(sound) < _FRAME:
        return clip.duration_s, 0, 0
    frames = sound[: len(sound) // _FRAME * _FRAME].reshape(-1, _FRAME)
    _, power = scipy.signal.periodogram(frames, window="hann")
    power = power.mean(axis=0)
    highest_line = np.flatnonzero(power >= _EMPTY_BAND * power.max())[-1]
    return clip.duration_s, float(sound.std()), float(highest_line)


def _forest_scores(known: Scores, targets: Floats, asked: Scores, target: Target) -> Scores:
    if isinstance(target, Value):
        regressor = RandomForestRegressor(min_samples_leaf=5, random_state=0)
        return np.asarray(regressor.fit(known, targets.ravel()).predict(asked)[:, None])
    classifier = RandomForestClassifier(min_samples_leaf=5, class_weight="balanced", random_state=0)
    if isinstance(target, MultiClass):
        return np.asarray(classifier.fit(known, targets.argmax(axis=1)).predict_proba(asked))
    columns = []
    for wanted in targets.T:
        rows = ~np.isnan(wanted)
        columns.append(classifier.fit(known[rows], wanted[rows]).predict_proba(asked)[:, -1])
    return np.column_stack(columns)
