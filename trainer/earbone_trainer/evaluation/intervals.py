"""95% intervals that hold their level when the data come in a few groups.

Percentiles of a bootstrap are too narrow there, and have no width at all when nothing went wrong. So a share gets
Korn and Graubard's (1998) interval: Clopper and Pearson's, at the number of independent trials that it is worth.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike

from earbone.bundle.manifest import Metric

FEWEST_GROUPS = 4
"""With fewer, no interval is given."""

_TAILS = (0.025, 0.975)
_Z = scipy.stats.norm.ppf(0.975)


class Support(NamedTuple):
    """How much data lies behind a figure."""

    trials: float
    groups: float

    @classmethod
    def of_mean(cls, parts: Sequence["Support"]) -> "Support":
        """For the mean of several shares, such as each class's recall. The groups are Satterthwaite's."""
        trials, groups = np.array(parts, float).T
        freedom = np.sum(1 / groups) ** 2 / np.sum(groups**-2 / np.maximum(groups - 1, 0.5))
        return cls(len(parts) ** 2 / np.sum(1 / trials), round(freedom + 1, 6))

    @property
    def widening(self) -> float:
        """Of a standard error that was itself estimated from so few groups."""
        student = scipy.stats.t.ppf(0.975, self.groups - 1)
        return float(student / _Z * math.sqrt(self.groups / (self.groups - 1)))


def share_interval(share: float, error: float, support: Support) -> Metric:
    """`error` is its standard error over groups."""
    if support.groups < FEWEST_GROUPS:
        return Metric(value=share)
    if share in (0, 1):  # nothing shows how alike the trials of a group are
        trials = math.sqrt(support.trials * support.groups)
    else:
        trials = min(support.trials, share * (1 - share) / max(error, 1e-9) ** 2) / support.widening**2
    hits = share * trials
    misses = trials - hits
    low = scipy.stats.beta.ppf(_TAILS[0], hits, misses + 1) if hits else 0
    high = scipy.stats.beta.ppf(_TAILS[1], hits + 1, misses) if misses else 1
    return Metric(value=share, low=low, high=high)


def correlation_interval(value: float, error: float, support: Support) -> Metric:
    """On Fisher's scale."""
    if support.groups < FEWEST_GROUPS or abs(value) > 1 - 1e-9:
        return Metric(value=value)
    margin = _Z * support.widening * max(error / (1 - value**2), support.trials**-0.5)
    low, high = np.tanh(math.atanh(value) + np.array([-margin, margin]))
    return Metric(value=value, low=low, high=high)


def size_interval(value: float, error: float, support: Support) -> Metric:
    """On a logarithmic scale, for what cannot be negative."""
    if support.groups < FEWEST_GROUPS or not value:
        return Metric(value=value)
    factor = math.exp(_Z * support.widening * error / value)
    return Metric(value=value, low=value / factor, high=value * factor)


def counted_share(hits: ArrayLike, trials: ArrayLike) -> Metric | None:
    """From each group's counts. None if there was no trial."""
    if not np.any(trials):
        return None
    return share_interval(*_ratio(hits, trials))


def counted_rate(events: ArrayLike, hours: ArrayLike) -> Metric | None:
    """From each group's. It is Poisson's exact interval, made wider as far as the events come in bursts."""
    if not np.any(hours):
        return None
    rate, error, support = _ratio(events, hours)
    if support.groups < FEWEST_GROUPS:
        return Metric(value=rate)
    dispersion = max(1, error**2 * support.trials / rate) * support.widening**2 if rate else 1
    low, high = poisson_interval(rate * support.trials / dispersion, support.trials / dispersion)
    return Metric(value=rate, low=low, high=high)


def poisson_interval(events: float, hours: float) -> tuple[float, float]:
    low = scipy.stats.gamma.ppf(_TAILS[0], events) if events else 0
    return low / hours, scipy.stats.gamma.ppf(_TAILS[1], events + 1) / hours


def _ratio(above: ArrayLike, below: ArrayLike) -> tuple[float, float, Support]:
    """Of two sums over groups, and its standard error."""
    total = float(np.sum(below))
    ratio = float(np.sum(above)) / total
    residuals = np.asarray(above) - ratio * np.asarray(below)
    return ratio, float(np.linalg.norm(residuals)) / total, Support(total, int(np.count_nonzero(below)))
