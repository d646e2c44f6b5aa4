"""Figures of merit, with intervals from resampling groups."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.stats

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
    threshold: float | None
    fused: Scores
    subsystems: dict[str, Scores]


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


def figures(scores: Scores, targets: Floats, target: Target, threshold: float | None) -> dict[str, float]:
    """The task's figures, its main one first. NaN where the clips cannot give one."""
    if isinstance(target, Value):
        return {
            "spearman": spearman(scores[:, 0], targets),
            "spearman_rounded": spearman(scores[:, 0].round(), targets),
            "mean_absolute_error": _mean(np.abs(scores[:, 0] - targets)),
        }
    if threshold is None:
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


def evaluation_of(predictions: Predictions, description: str) -> Evaluation:
    """The figures of the clips that have labels."""
    targets = targets_of(predictions.clips)
    members: dict[str, list[int]] = {}
    for index in np.flatnonzero(~np.isnan(targets)).tolist():
        members.setdefault(predictions.clips[index].group, []).append(index)
    groups = [np.array(indices) for indices in members.values()]
    draws = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLES, len(groups)))

    def with_intervals(scores: Scores) -> dict[str, Figure]:
        def of(chosen: Sequence[int]) -> dict[str, float]:
            rows = np.concatenate([groups[index] for index in chosen])
            return figures(scores[rows], targets[rows], predictions.target, predictions.threshold)

        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # figures that are all NaN
            bounds = np.nanquantile([list(of(draw).values()) for draw in draws], [0.025, 0.975], axis=0).T
        return {
            name: Figure(value=value, low=low, high=high) if len(groups) > 1 else Figure(value=value)
            for (name, value), (low, high) in zip(of(range(len(groups))).items(), bounds, strict=True)
            if not np.isnan(value)
        }

    return Evaluation(
        description=description,
        clips=sum(map(len, groups)),
        groups=len(groups),
        fused=with_intervals(predictions.fused),
        subsystems={name: with_intervals(scores) for name, scores in predictions.subsystems.items()},
    )
