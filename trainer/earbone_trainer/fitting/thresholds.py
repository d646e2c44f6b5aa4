"""Sets each class's threshold from held-out scores."""

import math

import numpy as np

from earbone.errors import DataError
from earbone.parts import Floats
from earbone.target import SCORE_DECIMALS, EventTarget, Scores

_EVEN_ODDS = 0.5


def fit_thresholds(target: EventTarget, scores: Scores, targets: Floats, most_false_positives: float) -> EventTarget:
    """Even odds, raised if that would flag more than this share of the clips that lack the class."""
    thresholds = {}
    for label, own, wanted in zip(target.positives, scores.T, targets.T, strict=True):
        negatives = np.sort(own[wanted == 0])[::-1]
        allowed = math.floor(round(most_false_positives * len(negatives), 9))
        threshold = _just_above(negatives[allowed]) if allowed < len(negatives) else 0
        if threshold is None:
            cause = f"No threshold keeps '{label}' to {most_false_positives:.1%} of the held-out clips that lack it."
            raise DataError(f"{cause} Check those clips' labels, or raise tuning.most_false_positives.")
        thresholds[label] = max(_EVEN_ODDS, threshold)
    return target.with_threshold(thresholds)


def _just_above(score: float) -> float | None:
    """With two decimals, or as many more as it takes to stay under 1."""
    for decimals in range(2, SCORE_DECIMALS + 1):
        steps = math.floor(round(score * 10**decimals, SCORE_DECIMALS)) + 1
        if steps < 10**decimals:
            return float(steps / 10**decimals)
    return None
