"""The figures on whole recordings, in words and tables."""

from collections.abc import Iterator

from earbone_trainer.evaluation.recordings.figures import Counts, RecordingFigures
from earbone_trainer.reporting.text import Block, metric_text, range_text

_NAMES = {
    "recall": "Calls found",
    "precision": "Events that are true",
    "false_events_per_hour": "False events an hour",
    "minute_recall": "Minutes with a call that are flagged",
    "minute_precision": "Flagged minutes that have a call",
    "hour_recall": "Hours with a call that are flagged",
    "hour_precision": "Flagged hours that have a call",
}
_SWEPT = {
    "recall": "Recall",
    "precision": "Precision",
    "false_events_per_hour": "False an hour",
    "minute_recall": "Minute recall",
    "minute_precision": "Minute precision",
    "hour_recall": "Hour recall",
    "hour_precision": "Hour precision",
}


def recording_blocks(figures: RecordingFigures) -> Iterator[Block]:
    yield (
        f"{figures.description}: {figures.hours:.2f} hours. At the threshold"
        f" {range_text([*figures.thresholds.values()])}, it finds {figures.calls_found} of {figures.calls} calls, and"
        f" {figures.false_events} of its {figures.events} events are false."
    )
    if figures.partly_annotated:
        yield (
            f"{figures.partly_annotated} of the recordings are not annotated in full. {figures.unjudged_events} events"
            " in them lie on no mark, and are not counted. Below, they count only towards the calls found."
        )
    columns: dict[str, Counts] = {"All classes" if figures.classes else "Fused": figures, **figures.classes}
    rows = [
        [title, *(metric_text(own.metrics.get(name)) for own in columns.values())] for name, title in _NAMES.items()
    ]
    yield [["", *columns], *rows]
    yield f"In brackets are 95% intervals, over {figures.intervals_over}."
    if figures.false_events_by_label:
        under = [[label, str(count)] for label, count in figures.false_events_by_label.items()]
        yield [["Under a false event", "Events"], *under]
    yield _by_threshold(figures)


def _by_threshold(figures: RecordingFigures) -> list[list[str]]:
    rows = [["Threshold", "Calls found", "False events", *_SWEPT.values()]]
    for row in figures.by_threshold:
        name = f"{row.label} {row.threshold:g}" if figures.classes else f"{row.threshold:g}"
        if row.threshold == figures.thresholds[row.label]:
            name += " (in use)"
        cells = [f"{row.metrics[metric].value:.2f}" if metric in row.metrics else "-" for metric in _SWEPT]
        rows.append([name, str(row.calls_found), str(row.false_events), *cells])
    return rows
