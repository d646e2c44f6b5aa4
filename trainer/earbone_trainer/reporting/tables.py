"""Tables of metrics, and Markdown, which the terminal shows too."""

import re
from collections.abc import Mapping, Sequence

from earbone.bundle.manifest import Evaluation, Metric
from earbone_trainer.evaluation.slices import Measurement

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


def markdown_text(words: str) -> str:
    """A label or a name, so that Markdown shows it as it is."""
    return re.sub(r"([\\`*\[\]<>|&!#]|\b_|_\b)", r"\\\1", " ".join(words.split()))


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = rows
    ruled = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def metric_text(metric: Metric | None) -> str:
    if metric is None:
        return "-"
    if metric.low is None:
        return f"{metric.value:.3f}"
    return f"{metric.value:.3f} ({metric.low:.2f} to {metric.high:.2f})"


def heading(evaluation: Evaluation) -> str:
    return f"{evaluation.description}: {evaluation.clips} clips in {evaluation.groups} groups."


def metric_rows(evaluation: Evaluation) -> list[list[str]]:
    """A header, the fused score, each of its classes if they may overlap, and each subsystem."""
    names = list(evaluation.fused)
    systems = [
        ("Fused", evaluation.fused),
        *((f"Fused: {label}", metrics) for label, metrics in evaluation.classes.items()),
        *evaluation.subsystems.items(),
    ]
    rows = [[system, *(metric_text(metrics.get(name)) for name in names)] for system, metrics in systems]
    return [["", *(METRIC_NAMES[name] for name in names)], *rows]


def slice_rows(column: str, by_value: Mapping[str, Evaluation]) -> list[list[str]]:
    """A header, and the fused figures of each of a column's values."""
    names = [name for name in METRIC_NAMES if any(name in part.fused for part in by_value.values())]
    rows = [[column, "Clips", "Groups", *(METRIC_NAMES[name] for name in names)]]
    for value, part in by_value.items():
        rows.append([value, str(part.clips), str(part.groups), *(metric_text(part.fused.get(name)) for name in names)])
    return rows


def tables_of(evaluation: Evaluation) -> list[list[list[str]]]:
    """The main table, and one for each column that it was sliced by."""
    by = evaluation.by if isinstance(evaluation, Measurement) else {}
    return [metric_rows(evaluation), *(slice_rows(column, by_value) for column, by_value in by.items())]


def metrics_table(evaluation: Evaluation) -> str:
    tables = [[[markdown_text(name), *cells] for name, *cells in rows] for rows in tables_of(evaluation)]
    return "\n\n".join([heading(evaluation), *map(markdown_table, tables)])
