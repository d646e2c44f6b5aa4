"""Prediction files, in the form that the ComParE challenges take."""

import csv
import io

from earbone.cells import file_cell, label_cell
from earbone.target import Value
from earbone_trainer.evaluation.predictions import Predictions


def submission(predictions: Predictions) -> str:
    """`confidence` is the result's `score`."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    is_value = isinstance(predictions.target, Value)
    writer.writerow(["file_name", "prediction"] if is_value else ["file_name", "prediction", "confidence"])
    for clip, scores, decision in zip(predictions.clips, predictions.fused, predictions.decisions, strict=True):
        name = file_cell(clip.row.path.name)
        score = scores[decision.column]
        writer.writerow([name, score] if is_value else [name, label_cell(decision.label), score])
    return text.getvalue()
