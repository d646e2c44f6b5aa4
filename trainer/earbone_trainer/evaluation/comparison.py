"""Two versions on the same clips. Each resampling of groups is the same for both, so what they share cancels out."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.stats

from earbone.bundle.manifest import Metric
from earbone.errors import DataError
from earbone.parts import Part
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.evaluation.intervals import FEWEST_GROUPS
from earbone_trainer.evaluation.metrics import Rows, measure_of, resamples, rows_by
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.evaluation.slices import rows_by_column

LOWER_IS_BETTER = ("false_positive_rate", "mean_absolute_error")


class Difference(Part):
    first: float
    second: float
    difference: Metric
    """The second less the first."""

    def winner(self, name: str) -> int | None:
        """0 for the first and 1 for the second, if the interval leaves out 0."""
        low, high = self.difference.low, self.difference.high
        if low is None or high is None or low <= 0 <= high:
            return None
        return int((low > 0) != (name in LOWER_IS_BETTER))


class Paired(Part):
    clips: int
    groups: int
    metrics: dict[str, Difference]
    """The main one first."""


def on_shared_clips(first: Predictions[Clip], second: Predictions[Clip]) -> tuple[Predictions[Clip], Predictions[Clip]]:
    """Without the clips that either version refused."""
    keys = [[clip.identity for clip in side.clips] for side in (first, second)]
    rows = [{key: row for row, key in enumerate(own)} for own in keys]
    shared = [key for key in keys[0] if key in rows[1]]
    if not shared:
        raise DataError("There is no clip that both versions can score.")
    return first.select([rows[0][key] for key in shared]), second.select([rows[1][key] for key in shared])


def paired(first: Predictions[Clip], second: Predictions[Clip]) -> Paired:
    """The intervals are Student's, on the bootstrap's standard error. Percentiles are too narrow on few groups."""
    measures = measure_of(first), measure_of(second)
    groups = list(rows_by(first.clips, lambda clip: clip.group).values())

    def differences(rows: Rows) -> list[float]:
        before, after = (measure(rows) for measure in measures)
        return [after[name] - before[name] for name in before]

    resampled = np.transpose([differences(rows) for rows in resamples(groups)])
    before, after = (measure(np.arange(len(first.clips))) for measure in measures)
    metrics = {}
    for name, draws in zip(before, resampled, strict=True):
        value = after[name] - before[name]
        if math.isnan(value):
            continue
        difference = Metric(value=value)
        if len(groups) >= FEWEST_GROUPS:
            error = np.nanstd(draws) * math.sqrt(len(groups) / (len(groups) - 1))
            margin = scipy.stats.t.ppf(0.975, len(groups) - 1) * error
            difference = Metric(value=value, low=value - margin, high=value + margin)
        metrics[name] = Difference(first=before[name], second=after[name], difference=difference)
    return Paired(clips=len(first.clips), groups=len(groups), metrics=metrics)


def paired_by(
    first: Predictions[Clip], second: Predictions[Clip], columns: Sequence[str]
) -> dict[str, dict[str, Paired]]:
    by = {}
    for column in columns:
        by_value = rows_by_column(first.clips, column)
        by[column] = {value: paired(first.select(rows), second.select(rows)) for value, rows in by_value.items()}
    return by
