"""Linear SVMs and SVRs, in bounded memory."""

import warnings
from collections.abc import Iterator

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR

from earbone.backends import Linear
from earbone.parts import Floats
from earbone.target import MultiClass, Target, Value
from earbone_trainer.recipes.back_ends import Scaling

_CELLS_AT_ONCE = 2**25


class SvmProblem:
    """Centred and scaled embeddings, read a few columns at a time so that they can stay on disk.

    If there are more columns than rows, the solver gets a square matrix with the same inner products.
    That gives the same SVM in less memory.
    """

    def __init__(self, embeddings: Floats, scaling: Scaling) -> None:
        self._embeddings = embeddings
        rows, columns = embeddings.shape
        self._centre = np.zeros(columns, np.float32)
        self._spread = np.ones(columns, np.float32)
        for part, block in self._blocks():
            self._centre[part] = block.mean(axis=0)
            if scaling != "none":
                spread = block.std(axis=0) if scaling == "standard" else np.ptp(block, axis=0)
                constant = spread <= 1e-6 * np.abs(self._centre[part]) + 1e-12
                self._spread[part] = np.where(constant, np.inf, spread)
        self._is_wide = columns > rows
        self._features: Floats
        if self._is_wide:
            gram = np.zeros((rows, rows))
            for _, block in self._blocks():
                gram += block @ block.T
            gram.flat[:: rows + 1] += 1e-4 * gram.trace() / rows + 1e-12
            self._features = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True)
        else:
            self._features = np.concatenate([block for _, block in self._blocks()], axis=1)

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        width = max(1, _CELLS_AT_ONCE // len(self._embeddings))
        for start in range(0, self._embeddings.shape[1], width):
            part = slice(start, start + width)
            yield part, (self._embeddings[:, part] - self._centre[part]) / self._spread[part]

    def solve(self, targets: Floats, target: Target, c: float) -> Linear:
        """A map on the embeddings as they are. Classes are balanced, and go one against the rest."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weights, bias = _solve(self._features, targets, target, c)
        if self._is_wide:
            duals = scipy.linalg.solve_triangular(self._features, weights, lower=True, trans="T")
            weights = np.concatenate([block.T @ duals.astype(np.float32) for _, block in self._blocks()])
        weights = weights / self._spread[:, None]
        return Linear(weights=weights, bias=bias - self._centre @ weights)


def _solve(features: Floats, targets: Floats, target: Target, c: float) -> tuple[Floats, Floats]:
    """Weights (features, outputs) and a bias (outputs,)."""
    if isinstance(target, Value):
        centre = targets.mean()
        spread = targets.std() + 1e-9
        svr = LinearSVR(C=c, epsilon=0.1, loss="squared_epsilon_insensitive", dual=False)
        svr.fit(features, (targets.ravel() - centre) / spread)
        return svr.coef_[:, None] * spread, svr.intercept_ * spread + centre
    svc = LinearSVC(C=c, class_weight="balanced", dual=False, tol=1e-3)
    if isinstance(target, MultiClass):
        svc.fit(features, targets.argmax(axis=1))
        return svc.coef_.T, svc.intercept_
    weights = []
    bias = []
    for wanted in targets.T:
        known = ~np.isnan(wanted)
        svc.fit(features if known.all() else features[known], wanted[known])
        weights.append(svc.coef_)
        bias.append(svc.intercept_)
    return np.concatenate(weights).T, np.concatenate(bias)
