"""An evaluation as paragraphs and tables."""

from collections.abc import Iterator, Mapping

from earbone.bundle.manifest import Evaluation
from earbone_trainer.evaluation.metrics import SUBSYSTEM_THRESHOLD
from earbone_trainer.evaluation.shortcut import SHORTCUT, rivals_the_model
from earbone_trainer.evaluation.slices import Measurement
from earbone_trainer.reporting.recordings import recording_blocks
from earbone_trainer.reporting.text import Block, markdown, metric_text, range_text, thresholds_text

METRIC_NAMES = {
    "auc": "AUC",
    "uar": "UAR",
    "recall": "Recall",
    "false_positive_rate": "Negatives flagged",
    "accuracy": "Accuracy",
    "spearman": "Spearman",
    "spearman_rounded": "Spearman, rounded",
    "mean_absolute_error": "Mean absolute error",
}


def blocks_of(evaluation: Evaluation) -> Iterator[Block]:
    if isinstance(evaluation, Measurement) and evaluation.recordings:
        yield from recording_blocks(evaluation.recordings)
    yield f"{evaluation.description}: {evaluation.clips} clips in {evaluation.groups} groups."
    yield _metric_rows(evaluation)
    if notes := " ".join(_notes(evaluation)):
        yield notes
    if isinstance(evaluation, Measurement):
        for column, by_value in evaluation.by.items():
            yield _slice_rows(column, by_value)


def metrics_table(evaluation: Evaluation) -> str:
    return markdown(blocks_of(evaluation))


def _metric_rows(evaluation: Evaluation) -> list[list[str]]:
    """A header, the fused score, each of its classes if they may overlap, and each subsystem."""
    thresholds = evaluation.thresholds
    systems = [("Fused", evaluation.fused, thresholds_text(thresholds) if thresholds else "")]
    for label, metrics in evaluation.classes.items():
        systems.append((f"Fused: {label}", metrics, range_text(thresholds[label])))
    for name, metrics in evaluation.subsystems.items():
        systems.append((name, metrics, f"{SUBSYSTEM_THRESHOLD:g}"))

    names = list(evaluation.fused)
    rows = [["", *(METRIC_NAMES[name] for name in names), "Threshold"]]
    for system, metrics, threshold in systems:
        rows.append([system, *(metric_text(metrics.get(name)) for name in names), threshold])
    return rows if thresholds else [row[:-1] for row in rows]


def _notes(evaluation: Evaluation) -> Iterator[str]:
    if any(metric.low is None for metric in evaluation.fused.values()):
        yield "A figure with no interval rests on too few groups for one, and may be far off."
    if SHORTCUT in evaluation.subsystems:
        yield "The last row is a baseline, and no part of the model."
        if rivals_the_model(evaluation):
            yield (
                "Warning: it does about as well as the model, so the model may have learned no more than how the"
                " classes were recorded or cut. Test it on audio in which they were recorded alike."
            )


def _slice_rows(column: str, by_value: Mapping[str, Evaluation]) -> list[list[str]]:
    """A header, and the fused figures of each of a column's values."""
    names = [name for name in METRIC_NAMES if any(name in part.fused for part in by_value.values())]
    rows = [[column, "Clips", "Groups", *(METRIC_NAMES[name] for name in names)]]
    for value, part in by_value.items():
        rows.append([value, str(part.clips), str(part.groups), *(metric_text(part.fused.get(name)) for name in names)])
    return rows
