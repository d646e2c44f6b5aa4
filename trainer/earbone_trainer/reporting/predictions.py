"""Prediction files. They begin with the columns that the ComParE challenges take."""

from collections.abc import Sequence

from earbone.cells import csv_text, file_cell, label_cell
from earbone.target import EventTarget, Target, Value
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.rows import Row
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.evaluation.recordings.annotated import Annotated
from earbone_trainer.evaluation.recordings.outcomes import outcomes_of

_CHALLENGE_COLUMNS = ("file_name", "prediction", "confidence")
_OWN_COLUMNS = ("file", "start_s", "end_s", "group", "label")


def clip_predictions(predictions: Predictions[Clip], target: Target, *, is_challenge: bool) -> str:
    """`confidence` is the result's `score`. Clips that were refused come last, with no prediction."""
    is_value = isinstance(target, Value)
    answers: dict[Clip, Sequence[object]] = {}
    for clip, scores, decision in zip(predictions.clips, predictions.fused, predictions.decisions, strict=True):
        score = scores[decision.column]
        answers[clip] = [score] if is_value else [label_cell(decision.label), score]
    answers |= dict.fromkeys(predictions.refused, [""] if is_value else ["", ""])

    rows: list[Sequence[object]] = [
        [*_CHALLENGE_COLUMNS[: 2 if is_value else 3], *(() if is_challenge else _OWN_COLUMNS)]
    ]
    for clip, answer in answers.items():
        rows.append([file_cell(clip.row.path.name), *answer, *(() if is_challenge else _own_cells(clip))])
    return csv_text(rows)


def _own_cells(clip: Clip) -> list[object]:
    row = clip.row
    span_s = [round(frame / clip.sample_rate, 3) for frame in (clip.first_frame, clip.end_frame)]
    return [_as_written(row), *span_s, label_cell(row.group), label_cell(row.label)]


def _as_written(row: Row) -> str:
    return file_cell(row.cells.get("file") or str(row.path))


def recording_predictions(recordings: Sequence[Annotated], target: EventTarget) -> str:
    """A row for each call, and for each event that lies on none."""
    rows: list[Sequence[object]] = [[*_CHALLENGE_COLUMNS, *_OWN_COLUMNS, "channel", "outcome"]]
    for recording in recordings:
        path = recording.path
        for outcome in sorted(outcomes_of(recording, target), key=lambda outcome: outcome.span):
            if outcome.kind == "true_event":
                continue
            predicted = target.negative if outcome.kind == "missed" else outcome.label
            true = outcome.row.written_label if outcome.row else outcome.under
            where = [file_cell(str(path)), *(round(time_s, 3) for time_s in outcome.span), label_cell(recording.group)]
            answer = [label_cell(predicted), outcome.score]
            rows.append([file_cell(path.name), *answer, *where, label_cell(true), outcome.channel, outcome.kind])
    return csv_text(rows)
