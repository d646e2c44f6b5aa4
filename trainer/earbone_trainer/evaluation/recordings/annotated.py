"""Puts each recording's marks beside its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earbone.detection.track import Track
from earbone.model import Model
from earbone_trainer.corpus.clips import Item
from earbone_trainer.corpus.cutting import say_notices, soundless
from earbone_trainer.corpus.overlaps import Span
from earbone_trainer.corpus.rows import Listing, Row, rows_by_file
from earbone_trainer.corpus.stretches import Cutter
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.evaluation.recordings.scoring import Scorer


class Mark(NamedTuple):
    row: Row
    span: Span


@dataclass(frozen=True)
class Annotated:
    path: Path
    group: str
    analysed_s: float
    track: Track
    marks: list[Mark]
    is_complete: bool
    """Whether all that is unmarked in it is background."""


def annotated_recordings(
    model: Model, listing: Listing, paths: Sequence[Path], scorer: Scorer
) -> tuple[list[Annotated], Predictions[Item]]:
    """And a prediction for each mark and each piece of background. What cannot be used joins the listing's problems."""
    grid = model.embedder.grid
    by_file = rows_by_file(listing.rows)
    cutter = Cutter(listing.rows, model.target, model.scope, grid.window_s)
    recordings = []
    notices = {}
    items: list[Item] = []
    item_scores = []
    for path, scored in zip(paths, scorer(paths), strict=True):
        rows = by_file[path]
        if isinstance(scored, str):
            listing.problems += dict.fromkeys(f"{row.place}: {path.name}: {scored}" for row in rows)
            continue
        notices[path] = scored.notices
        group = rows[0].group or str(path)
        marks = []
        is_complete = listing.annotated[path]
        for row, stretches in cutter.cut(rows, scored.audio.duration_s, scored.audio.channels).items():
            if isinstance(stretches, str):
                listing.problems.append(stretches)
                is_complete = False
                continue
            count = len(items)
            for span, target, is_hemmed_in in stretches:
                scores = scored.best_inside(span, row.channel, grid.step_s)
                if scores is not None and not is_hemmed_in:
                    items.append(Item(row, target, group))
                    item_scores.append(scores)
            if row.is_mark and (len(items) > count or stretches[0].is_hemmed_in):
                marks.append(Mark(row, Span(row.start_s, row.end_s or scored.audio.duration_s)))
            elif row.is_mark:
                listing.problems.append(soundless(row))
        recordings.append(Annotated(path, group, scored.audio.analysed_s, scored.track, marks, is_complete))
    say_notices(notices)

    fused, *subsystems = np.stack(item_scores, axis=1) if items else [np.empty((0, model.target.outputs))]
    by_name = dict(zip(model.fusion.calibrations, subsystems, strict=False))
    return recordings, Predictions.of(items, model.target, fused, by_name)
