"""The report's plots, as SVG."""

import io
from collections.abc import Callable, Iterator

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, roc_curve

from earbone.target import Classes
from earbone_trainer.reporting.metrics import Predictions

_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
_INK, _FAINT = "#0b5a7a", "#9aa7ad"
_CALIBRATION_BINS = 8


def plots(predictions: Predictions) -> Iterator[tuple[str, bytes]]:
    """Each plot's title and image."""
    chosen: dict[str, Callable[[Axes, Predictions], None]] = {"Predicted against true": _scatter}
    if isinstance(predictions.target, Classes):
        chosen = {"Confusion": _confusion}
        if predictions.threshold is not None and len(set(predictions.targets)) == 2:
            chosen = {"ROC": _roc, **chosen}
    for title, draw in {**chosen, "Calibration": _calibration}.items():
        with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
            figure, image = Figure((4.2, 4), layout="constrained"), io.BytesIO()
            draw(figure.add_subplot(title=title), predictions)
            figure.savefig(image, format="svg", metadata={"Date": None})
        yield title, image.getvalue()


def _roc(axes: Axes, predictions: Predictions) -> None:
    targets = predictions.targets
    for index, scores in enumerate(predictions.subsystems.values()):
        axes.plot(*roc_curve(targets, scores[:, 0])[:2], color=_FAINT, lw=1, label=None if index else "Other rows")
    axes.plot(*roc_curve(targets, predictions.fused[:, 0])[:2], color=_INK, lw=2, label="Fused")
    axes.set(xlabel="Negatives flagged", ylabel="Recall")
    axes.legend(loc="lower right", frameon=False)


def _confusion(axes: Axes, predictions: Predictions) -> None:
    assert isinstance(predictions.target, Classes)
    labels, scores = predictions.target.labels, predictions.fused
    predicted = scores.argmax(axis=1) if predictions.thresholds is None else scores[:, 0] >= predictions.thresholds
    counts = confusion_matrix(predictions.targets, predicted, labels=range(len(labels)))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts if len(labels) <= 15 else []):
        axes.text(column, row, str(count), ha="center", va="center", color="w" if shares[row, column] > 0.5 else "k")
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set(yticks=range(len(labels)), yticklabels=labels, xlabel="Predicted", ylabel="True")


def _scatter(axes: Axes, predictions: Predictions) -> None:
    axes.scatter(predictions.targets, predictions.fused[:, 0], s=12, alpha=0.5, color=_INK, rasterized=True)
    axes.set(xlabel="True", ylabel="Predicted")


def _calibration(axes: Axes, predictions: Predictions) -> None:
    """Classes are weighted equally, as they were when the scores were calibrated."""
    scores, truth = predictions.fused, predictions.targets
    weights, said = np.ones(len(truth)), scores.max(axis=1)
    if isinstance(predictions.target, Classes):
        weights = 1 / np.bincount(truth.astype(int))[truth.astype(int)]
        truth = truth if predictions.threshold is not None else scores.argmax(axis=1) == truth
    bins = np.array_split(said.argsort(), min(_CALIBRATION_BINS, len(said)))
    means = np.array([[np.average(values[rows], weights=weights[rows]) for rows in bins] for values in (said, truth)])
    axes.plot(*[[means.min(), means.max()]] * 2, color=_FAINT, ls="--")
    axes.plot(*means, "o-", color=_INK)
    axes.set(xlabel="Mean score", ylabel="Mean outcome")
