"""Prediction files, in the form that the ComParE challenges take."""

import csv
import io

from earbone.cells import file_cell, label_cell
from earbone.target import Target, Value
from earbone_trainer.evaluation.predictions import Predictions


def submission(predictions: Predictions, target: Target) -> str:
    """`confidence` is the result's `score`. Clips that were refused come last, with empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    is_value = isinstance(target, Value)
    writer.writerow(["file_name", "prediction"] if is_value else ["file_name", "prediction", "confidence"])
    for clip, scores, decision in zip(predictions.clips, predictions.fused, predictions.decisions, strict=True):
        name = file_cell(clip.row.path.name)
        score = scores[decision.column]
        writer.writerow([name, score] if is_value else [name, label_cell(decision.label), score])
    for clip in predictions.refused:
        name = file_cell(clip.row.path.name)
        writer.writerow([name, ""] if is_value else [name, "", ""])
    return text.getvalue()
