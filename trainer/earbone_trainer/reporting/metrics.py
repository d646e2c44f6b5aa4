"""Figures of merit, with intervals from resampling groups."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.stats
from numpy.typing import NDArray

from earbone.bundle.manifest import Evaluation, Figure
from earbone.parts import Floats
from earbone.target import Scores, Target, Value
from earbone_trainer.corpus.clips import Clip, targets_of

_RESAMPLES = 500


@dataclass(frozen=True)
class Predictions:
    """Scores (clips, outputs), fused and from each subsystem."""

    clips: Sequence[Clip]
    target: Target
    threshold: float | Scores | None
    """For two classes. In cross-validation each clip has its own fold's."""
    fused: Scores
    subsystems: dict[str, Scores]

    @property
    def thresholds(self) -> Scores | None:
        return None if self.threshold is None else np.broadcast_to(self.threshold, len(self.clips))

    @cached_property
    def targets(self) -> Floats:
        return targets_of(self.clips)

    def labelled(self) -> "Predictions":
        rows = np.flatnonzero(~np.isnan(self.targets)).tolist()
        threshold = None if self.thresholds is None else self.thresholds[rows]
        subsystems = {name: scores[rows] for name, scores in self.subsystems.items()}
        return Predictions([self.clips[row] for row in rows], self.target, threshold, self.fused[rows], subsystems)

    def figures(self, scores: Scores, rows: Sequence[int] | NDArray[np.int64]) -> dict[str, float]:
        """The task's figures on these rows, its main one first. NaN where they cannot give one.

        The threshold belongs to the fused score. Any other is judged at even odds.
        """
        thresholds = self.thresholds
        threshold = 0.5 if thresholds is None or scores is not self.fused else thresholds[rows]
        scores, targets = scores[rows], self.targets[rows]
        if isinstance(self.target, Value):
            return {
                "spearman": spearman(scores[:, 0], targets),
                "spearman_rounded": spearman(scores[:, 0].round(), targets),
                "mean_absolute_error": _mean(np.abs(scores[:, 0] - targets)),
            }
        if thresholds is None:
            predicted = scores.argmax(axis=1)
            return {"uar": uar(predicted, targets), "accuracy": _mean(predicted == targets)}
        flagged, positive = scores[:, 0] >= threshold, targets == 1
        recall, false_positives = _mean(flagged[positive]), _mean(flagged[~positive])
        return {
            "auc": auc(scores[:, 0], positive),
            "uar": (recall + 1 - false_positives) / 2,
            "recall": recall,
            "false_positive_rate": false_positives,
        }


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def auc(scores: Scores | Floats, positive: np.ndarray) -> float:
    """By ranks, which is many times quicker than a curve when it is resampled."""
    ranks, count = scipy.stats.rankdata(scores)[positive], positive.sum()
    return (_mean(ranks) - (count + 1) / 2) / (len(scores) - count) if count < len(scores) else np.nan


def spearman(scores: Scores | Floats, targets: Floats) -> float:
    if np.ptp(scores) == 0 or np.ptp(targets) == 0:
        return np.nan
    return float(np.corrcoef(scipy.stats.rankdata([scores, targets], axis=1))[0, 1])


def uar(predicted: np.ndarray, targets: Floats) -> float:
    """Unweighted average recall, over the classes that are present."""
    return _mean(np.array([_mean(predicted[targets == label] == label) for label in np.unique(targets)]))


def ranking_figure(outputs: Floats, targets: Floats, target: Target) -> float:
    """How well raw outputs (clips, outputs) order the clips, whatever their calibration."""
    if isinstance(target, Value):
        return float(np.nan_to_num(spearman(outputs[:, 0], targets)))
    if target.outputs == 1:
        return auc(outputs[:, 0], targets == 1)
    return float(np.nanmean([auc(column, targets == label) for label, column in enumerate(outputs.T)]))


def evaluation_of(predictions: Predictions, description: str) -> Evaluation:
    members: dict[str, list[int]] = {}
    for index, clip in enumerate(predictions.clips):
        members.setdefault(clip.group, []).append(index)
    groups = [np.array(indices) for indices in members.values()]
    rng = np.random.default_rng(0)
    draws = [
        np.concatenate([groups[index] for index in rng.integers(len(groups), size=len(groups))])
        for _ in range(_RESAMPLES)
    ]

    def with_intervals(scores: Scores) -> dict[str, Figure]:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # figures that are all NaN
            resampled = [list(predictions.figures(scores, rows).values()) for rows in draws]
            bounds = np.nanquantile(resampled, [0.025, 0.975], axis=0).T
        whole = predictions.figures(scores, range(len(scores)))
        return {
            name: Figure(value=value, low=low, high=high) if len(groups) > 1 else Figure(value=value)
            for (name, value), (low, high) in zip(whole.items(), bounds, strict=True)
            if not np.isnan(value)
        }

    return Evaluation(
        description=description,
        clips=sum(map(len, groups)),
        groups=len(groups),
        fused=with_intervals(predictions.fused),
        subsystems={name: with_intervals(scores) for name, scores in predictions.subsystems.items()},
    )
