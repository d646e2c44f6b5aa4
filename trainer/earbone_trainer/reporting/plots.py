"""The report's plots, as SVG."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, roc_curve
from sklearn.utils.class_weight import compute_sample_weight

from earbone.parts import Floats
from earbone.target import MultiClass, MultiLabel, Scores, TwoClasses, Value
from earbone_trainer.corpus.clips import Item
from earbone_trainer.corpus.labels import class_members
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.evaluation.recordings.figures import AtThreshold, RecordingFigures

_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
_INK, _FAINT = "#0b5a7a", "#9aa7ad"
_CALIBRATION_BINS = 8
_MOST_NUMBERED_CLASSES = 15

_Data = TypeVar("_Data")
_Plot = Callable[[Axes, Predictions[Item]], None]


def plots(predictions: Predictions[Item]) -> Iterator[tuple[str, bytes]]:
    """Each plot's title and image."""
    for title, draw in _choose(predictions).items():
        yield title, _image(title, draw, predictions)


def threshold_plots(figures: RecordingFigures) -> Iterator[tuple[str, bytes]]:
    for label in figures.thresholds:
        rows = [row for row in figures.by_threshold if row.label == label]
        if rows[0].calls:
            title = f"Thresholds for {label}"
            yield title, _image(title, _trade_off, rows)


def _image(title: str, draw: Callable[[Axes, _Data], None], data: _Data) -> bytes:
    image = io.BytesIO()
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((4.2, 4), layout="constrained")
        draw(figure.add_subplot(title=title), data)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()


def _trade_off(axes: Axes, rows: Sequence[AtThreshold]) -> None:
    """Of thresholds that give the same point, the highest is named."""
    is_rate = "false_events_per_hour" in rows[0].metrics
    points = {}
    for row in rows:
        false_events = row.metrics["false_events_per_hour"].value if is_rate else row.false_events
        points[false_events, row.calls_found / row.calls] = row.threshold
    axes.plot(*zip(*points, strict=True), "o-", color=_INK, ms=4, clip_on=False)
    for point, threshold in points.items():
        axes.annotate(f"{threshold:g}", point, xytext=(4, -9), textcoords="offset points", size=7)
    axes.set(xlabel="False events an hour" if is_rate else "False events", ylabel="Calls found", ylim=(0, 1))


def _choose(predictions: Predictions[Item]) -> dict[str, _Plot]:
    chosen: dict[str, _Plot]
    match predictions.target:
        case Value():
            return {"Predicted against true": _scatter, "Calibration": _calibration_of_values}
        case MultiClass():
            return {"Confusion": _confusion, "Calibration": _calibration_of_choices}
        case TwoClasses():
            chosen = {"ROC": _roc_by_system, "Confusion": _confusion, "Calibration": _calibration_of_presence}
        case MultiLabel():
            chosen = {"ROC": _roc_by_class, "Calibration": _calibration_of_presence}
    if not any(map(_has_both_sides, predictions.targets.T)):
        del chosen["ROC"]
    return chosen


def _has_both_sides(true: Floats) -> bool:
    return 0 in true and 1 in true


def _roc(axes: Axes, true: Floats, scores: Scores, **style: object) -> None:
    known = ~np.isnan(true)
    false_positive_rates, recalls, _ = roc_curve(true[known], scores[known])
    axes.plot(false_positive_rates, recalls, **style)  # type: ignore[arg-type]
    axes.set(xlabel="Negatives flagged", ylabel="Recall")


def _roc_by_system(axes: Axes, predictions: Predictions[Item]) -> None:
    true = predictions.targets.ravel()
    for scores in predictions.subsystems.values():
        _roc(axes, true, scores.ravel(), color=_FAINT, lw=1)
    _roc(axes, true, predictions.fused.ravel(), color=_INK, lw=2)
    axes.legend([axes.lines[-1], axes.lines[0]], ["Fused", "Other rows"], loc="lower right", frameon=False)


def _roc_by_class(axes: Axes, predictions: Predictions[Item]) -> None:
    assert isinstance(predictions.target, MultiLabel)
    drawn = []
    columns = zip(predictions.target.labels, predictions.targets.T, predictions.fused.T, strict=True)
    for (label, true, scores), dashes in zip(columns, cycle(["-", "--", ":"])):
        if _has_both_sides(true):
            _roc(axes, true, scores, ls=dashes)
            drawn.append(label)
    axes.legend(axes.lines, drawn, loc="lower right", frameon=False)


def _confusion(axes: Axes, predictions: Predictions[Item]) -> None:
    members = class_members(predictions.targets, predictions.target)
    labels = list(members)
    true = np.argmax(list(members.values()), axis=0)
    predicted = [labels.index(str(decision.label)) for decision in predictions.decisions]
    counts = confusion_matrix(true, predicted, labels=range(len(labels)))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(labels) <= _MOST_NUMBERED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set(yticks=range(len(labels)), yticklabels=labels, xlabel="Predicted", ylabel="True")


def _scatter(axes: Axes, predictions: Predictions[Item]) -> None:
    axes.scatter(predictions.targets, predictions.fused, s=12, alpha=0.5, color=_INK, rasterized=True)
    axes.set(xlabel="True", ylabel="Predicted")


def _calibration_of_values(axes: Axes, predictions: Predictions[Item]) -> None:
    _calibration(axes, predictions.fused.ravel(), predictions.targets.ravel(), np.ones(len(predictions.clips)))


def _calibration_of_choices(axes: Axes, predictions: Predictions[Item]) -> None:
    true = predictions.targets.argmax(axis=1)
    is_right = true == [decision.column for decision in predictions.decisions]
    _calibration(axes, predictions.fused.max(axis=1), is_right, compute_sample_weight("balanced", true))


def _calibration_of_presence(axes: Axes, predictions: Predictions[Item]) -> None:
    known = ~np.isnan(predictions.targets)
    true = predictions.targets[known]
    _calibration(axes, predictions.fused[known], true, compute_sample_weight("balanced", true))


def _calibration(axes: Axes, scores: Scores, outcomes: NDArray[np.generic], weights: Scores) -> None:
    """The weights make classes equally common, as they were when the scores were calibrated."""
    bins = np.array_split(scores.argsort(), min(_CALIBRATION_BINS, len(scores)))
    mean_scores = [np.average(scores[rows], weights=weights[rows]) for rows in bins]
    mean_outcomes = [np.average(outcomes[rows].astype(float), weights=weights[rows]) for rows in bins]
    diagonal = [min(mean_scores + mean_outcomes), max(mean_scores + mean_outcomes)]
    axes.plot(diagonal, diagonal, color=_FAINT, ls="--")
    axes.plot(mean_scores, mean_outcomes, "o-", color=_INK)
    axes.set(xlabel="Mean score", ylabel="Mean outcome")
