"""Each kind of target's metrics, with intervals from resampling groups."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.stats
from numpy.typing import NDArray

from earbone.bundle.manifest import Evaluation, Metric
from earbone.errors import DataError
from earbone.parts import Floats
from earbone.target import MultiClass, MultiLabel, Scores, Target, Thresholded, Value
from earbone_trainer.corpus.clips import Item
from earbone_trainer.evaluation.intervals import Support, correlation_interval, share_interval, size_interval
from earbone_trainer.evaluation.predictions import Predictions

Rows = NDArray[np.int64]
Measure = Callable[[Rows], dict[str, float]]
"""The metrics of some of the clips, the main one first. NaN where those cannot give one."""

SUBSYSTEM_THRESHOLD = 0.5

_RESAMPLES = 500
_INTERVALS = {
    "spearman": correlation_interval,
    "spearman_rounded": correlation_interval,
    "mean_absolute_error": size_interval,
}


def _mean(values: NDArray[np.generic]) -> float:
    return float(values.mean()) if len(values) else np.nan


def auc(scores: Scores | Floats, positive: NDArray[np.bool_]) -> float:
    """By ranks, which is many times quicker than a curve when it is resampled."""
    positives = int(positive.sum())
    negatives = len(scores) - positives
    if not positives or not negatives:
        return np.nan
    mean_rank = _mean(scipy.stats.rankdata(scores)[positive])
    return (mean_rank - (positives + 1) / 2) / negatives


def spearman(scores: Scores | Floats, targets: Floats) -> float:
    if np.ptp(scores) == 0 or np.ptp(targets) == 0:
        return np.nan
    return float(np.corrcoef(scipy.stats.rankdata([scores, targets], axis=1))[0, 1])


def uar(predicted: NDArray[np.generic], true: NDArray[np.generic]) -> float:
    """Unweighted average recall, over the classes that are present."""
    return _mean(np.array([_mean(predicted[true == label] == label) for label in np.unique(true)]))


def ranking_metric(outputs: Floats, targets: Floats, target: Target) -> float:
    """How well raw outputs (clips, outputs) order the clips, whatever their calibration."""
    if isinstance(target, Value):
        return float(np.nan_to_num(spearman(outputs.ravel(), targets.ravel())))
    areas = []
    for column, wanted in zip(outputs.T, targets.T, strict=True):
        known = ~np.isnan(wanted)
        areas.append(auc(column[known], wanted[known] == 1))
    return float(np.nanmean(areas))


def _of_values(scores: Scores, true: Floats, rows: Rows) -> dict[str, float]:
    scores = scores[rows].ravel()
    true = true[rows].ravel()
    return {
        "spearman": spearman(scores, true),
        "spearman_rounded": spearman(scores.round(), true),
        "mean_absolute_error": _mean(np.abs(scores - true)),
    }


def _of_choices(predicted: Rows, true: Rows, rows: Rows) -> dict[str, float]:
    return {"uar": uar(predicted[rows], true[rows]), "accuracy": _mean(predicted[rows] == true[rows])}


def _of_one_class(scores: Scores, flagged: NDArray[np.bool_], true: Floats, rows: Rows) -> dict[str, float]:
    rows = rows[~np.isnan(true[rows])]
    positive = true[rows] == 1
    recall = _mean(flagged[rows][positive])
    false_positive_rate = _mean(flagged[rows][~positive])
    return {
        "auc": auc(scores[rows], positive),
        "uar": (recall + 1 - false_positive_rate) / 2,
        "recall": recall,
        "false_positive_rate": false_positive_rate,
    }


def _macro_average(measures: Sequence[Measure], rows: Rows) -> dict[str, float]:
    by_class = [measure(rows) for measure in measures]
    averages = {}
    for name in by_class[0]:
        values = np.array([metrics[name] for metrics in by_class])
        averages[name] = _mean(values[~np.isnan(values)])
    return averages


def _class_measures(scores: Scores, deciders: Sequence[Target], true: Floats) -> list[Measure]:
    flagged = []
    for decider, own in zip(deciders, scores, strict=True):
        assert isinstance(decider, Thresholded)
        flagged.append(decider.present(own))
    columns = zip(scores.T, np.transpose(flagged), true.T, strict=True)
    return [partial(_of_one_class, *column) for column in columns]


def measure_of(predictions: Predictions[Item], subsystem: str | None = None) -> Measure:
    """Thresholds belong to the fused score. A subsystem's is judged at even odds."""
    target = predictions.target
    scores = predictions.fused if subsystem is None else predictions.subsystems[subsystem]
    if isinstance(target, Value):
        return partial(_of_values, scores, predictions.targets)
    if isinstance(target, MultiClass):
        predicted = np.array([target.decide(own).column for own in scores])
        return partial(_of_choices, predicted, predictions.targets.argmax(axis=1))
    deciders = (
        predictions.decided_by if subsystem is None else [target.with_threshold(SUBSYSTEM_THRESHOLD)] * len(scores)
    )
    return partial(_macro_average, _class_measures(scores, deciders, predictions.targets))


def rows_by(clips: Sequence[Item], key: Callable[[Item], str | None]) -> dict[str, Rows]:
    """Clips with no key are left out."""
    members = defaultdict(list)
    for row, clip in enumerate(clips):
        if name := key(clip):
            members[name].append(row)
    return {name: np.array(rows) for name, rows in members.items()}


def resamples(groups: Sequence[Rows]) -> list[Rows]:
    """The rows of each bootstrap draw of whole groups."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(groups), size=len(groups)) for _ in range(_RESAMPLES))
    return [np.concatenate([groups[index] for index in draw]) for draw in draws]


def evaluation_of(predictions: Predictions[Item], description: str) -> Evaluation:
    if not predictions.clips:
        raise DataError(f"No voice was found in any of the {len(predictions.refused)} clips to measure on.")
    if predictions.refused:
        description += f", without {len(predictions.refused)} clips that were refused as no_speech"
    groups = list(rows_by(predictions.clips, lambda clip: clip.group).values())
    every_row = np.arange(len(predictions.clips))
    draws = resamples(groups)

    def with_intervals(measure: Measure, targets: Floats = predictions.targets) -> dict[str, Metric]:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # metrics that are all NaN
            errors = np.nanstd([list(measure(rows).values()) for rows in draws], axis=0)
        metrics = {}
        for (name, value), error in zip(measure(every_row).items(), errors.tolist(), strict=True):
            if not np.isnan(value):
                support = _support(name, predictions, targets)
                metrics[name] = _INTERVALS.get(name, share_interval)(value, error, support)
        return metrics

    classes = {}
    if isinstance(predictions.target, MultiLabel):
        measures = _class_measures(predictions.fused, predictions.decided_by, predictions.targets)
        for column, label in enumerate(predictions.target.labels):
            classes[label] = with_intervals(measures[column], predictions.targets[:, [column]])
    return Evaluation(
        description=description,
        clips=len(every_row),
        groups=len(groups),
        thresholds=_thresholds(predictions.decided_by),
        fused=with_intervals(measure_of(predictions)),
        subsystems={name: with_intervals(measure_of(predictions, name)) for name in predictions.subsystems},
        classes=classes,
    )


def _support(metric: str, predictions: Predictions[Item], targets: Floats) -> Support:
    """A figure that weighs classes equally is no surer than its scarcest class allows."""
    groups = np.array([clip.group for clip in predictions.clips])
    if metric == "accuracy" or isinstance(predictions.target, Value):
        sides = [np.ones(len(groups), bool)]
    elif metric == "recall" or isinstance(predictions.target, MultiClass):
        sides = list(targets.T == 1)
    elif metric == "false_positive_rate":
        sides = list(targets.T == 0)
    else:
        sides = [*(targets.T == 1), *(targets.T == 0)]
    support = Support.of_mean([Support(rows.sum(), len(set(groups[rows]))) for rows in sides if rows.any()])
    return support._replace(groups=min(support.groups, len(set(groups))))


def _thresholds(deciders: Sequence[Target]) -> dict[str, list[float]]:
    used = defaultdict(set)
    for target in deciders:
        if isinstance(target, Thresholded):
            for label, threshold in target.class_thresholds.items():
                used[label].add(threshold)
    return {label: sorted(thresholds) for label, thresholds in used.items()}
