"""Says in plain words how the new version compares with the old."""

import numpy as np

from earbone.target import Thresholded
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.evaluation.metrics import measure_of
from earbone_trainer.evaluation.predictions import Predictions


def old_against_new(old: Predictions[Clip], new: Predictions[Clip]) -> list[str]:
    opening = f"On {len(new.clips)} labelled clips that it was not adapted on, the new version"
    if not isinstance(new.target, Thresholded) or not isinstance(old.target, Thresholded):
        rows = np.arange(len(new.clips))
        before, after = (measure_of(side)(rows)["mean_absolute_error"] for side in (old, new))
        return [f"{opening} is off by {after:.2f} on average, where the old one is off by {before:.2f}."]

    flagged_before = old.target.present(old.fused)
    flagged = new.target.present(new.fused)
    calls = new.targets == 1
    others = new.targets == 0
    clauses = []
    if others.any():
        clauses.append(
            f"flags {flagged[others].sum()} of {others.sum()} other sounds,"
            f" where the old one flags {flagged_before[others].sum()}"
        )
    if calls.any():
        found = f"finds {flagged[calls].sum()} of {calls.sum()} calls"
        clauses.append(f"{found}, where the old one finds {flagged_before[calls].sum()}")
    sentences = [f"{opening} {', and '.join(clauses)}."]
    if not calls.any():
        sentences.append("Lost calls were not measured, because none of these labels is a call. Label some to see.")
    return sentences
