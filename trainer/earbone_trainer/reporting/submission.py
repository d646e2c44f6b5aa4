"""Prediction files, in the form that the ComParE challenges take."""

import csv
import io

from earbone.cells import file_cell, label_cell
from earbone.target import Classes
from earbone_trainer.reporting.metrics import Predictions


def submission(predictions: Predictions) -> str:
    """`confidence` is the probability of the positive class, or with more classes that of the prediction."""
    text, target = io.StringIO(), predictions.target
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file_name", "prediction", *["confidence"] * isinstance(target, Classes)])
    for clip, scores in zip(predictions.clips, predictions.fused, strict=True):
        cells = [scores.max()]
        if isinstance(target, Classes):
            index = scores.argmax() if predictions.threshold is None else scores[0] >= predictions.threshold
            cells.insert(0, label_cell(target.labels[int(index)]))
        writer.writerow([file_cell(clip.row.path.name), *cells])
    return text.getvalue()
