"""A baseline that sees only a clip's length, level and bandwidth. If it does well, so can a model that cheats."""

from collections.abc import Sequence

import numpy as np
import scipy.signal
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from earbone.frontends.base import present
from earbone.target import Scores, Target, Value
from earbone_trainer.corpus.clips import Clip, targets_of
from earbone_trainer.corpus.splits import Fold

NAME = "Length, level and bandwidth alone"

_MEASURED_S = 30
_EMPTY_BAND = 1e-6  # of the strongest line's power


def _features(clip: Clip) -> tuple[float, float, float]:
    sound = present(clip.read(0, _MEASURED_S * clip.sample_rate)[None, clip.live_channels[0]])
    if len(sound) < 256:
        return clip.duration_s, 0, 0
    _, power = scipy.signal.periodogram(sound[: len(sound) // 256 * 256].reshape(-1, 256), window="hann")
    power = power.mean(axis=0)
    return clip.duration_s, float(sound.std()), float(np.flatnonzero(power >= _EMPTY_BAND * power.max())[-1])


def shortcut_scores(folds: Sequence[Fold], target: Target) -> Scores:
    """For each fold's held-out clips in turn, from a forest fitted on its other clips."""
    features = {clip: _features(clip) for clip in {clip for fold in folds for clip in fold.fit + fold.held_out}}
    parts = []
    for fold in folds:
        known, asked = ([features[clip] for clip in clips] for clips in (fold.fit, fold.held_out))
        if isinstance(target, Value):
            forest = RandomForestRegressor(min_samples_leaf=5, random_state=0)
            parts.append(forest.fit(known, targets_of(fold.fit)).predict(asked)[:, None])
        else:
            forest = RandomForestClassifier(min_samples_leaf=5, class_weight="balanced", random_state=0)
            parts.append(forest.fit(known, targets_of(fold.fit)).predict_proba(asked)[:, -target.outputs :])
    return np.concatenate(parts)
