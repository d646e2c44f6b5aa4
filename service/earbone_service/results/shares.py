"""Intervals for what a review counts. A plain install has no SciPy."""

import math

_Z_95 = 1.96


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    middle = successes + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    total = trials + _Z_95**2
    return max(0, middle - spread) / total, min(total, middle + spread) / total
