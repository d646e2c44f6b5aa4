"""Back ends as recipes state them. Each offers settings, and held-out scores choose among them."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR

from earbone.backends import BackEnd, Linear
from earbone.parts import Floats, Part
from earbone.target import Target, Value

_CELLS_AT_ONCE = 2**25


class SvmRecipe(Part):
    """A linear SVM with balanced classes, one against the rest, or a linear SVR."""

    kind: Literal["svm"] = "svm"
    c: tuple[Annotated[float, Field(gt=0)], ...] = Field((1e-4, 1e-3, 1e-2), min_length=1)
    scaling: Literal["standard", "minmax", "none"] = "standard"

    @property
    def settings(self) -> Sequence[float]:
        return self.c

    def fit(self, embeddings: Floats, targets: Floats, target: Target, settings: Sequence[float]) -> list[BackEnd]:
        scaled = _Scaled(embeddings, self.scaling)
        fitted: list[BackEnd] = []
        for c in settings:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                weights, bias = _solve(scaled.features, targets, target, c)
            fitted.append(scaled.back_end(weights, bias))
        return fitted


def _solve(features: Floats, targets: Floats, target: Target, c: float) -> tuple[Floats, Floats]:
    if isinstance(target, Value):
        centre, spread = targets.mean(), targets.std() + 1e-9
        svr = LinearSVR(C=c, epsilon=0.1, loss="squared_epsilon_insensitive", dual=False)
        svr.fit(features, (targets - centre) / spread)
        return svr.coef_[:, None] * spread, svr.intercept_ * spread + centre
    svc = LinearSVC(C=c, class_weight="balanced", dual=False, tol=1e-3).fit(features, targets)
    return svc.coef_.T, svc.intercept_


class _Scaled:
    """Centred and scaled embeddings, read a few columns at a time so that they can stay on disk.

    If there are more columns than rows, `features` is a square matrix with the same inner products.
    That gives the same SVM in less memory.
    """

    def __init__(self, embeddings: Floats, scaling: str) -> None:
        self._embeddings = embeddings
        rows, columns = embeddings.shape
        self._centre, self._spread = np.zeros(columns, np.float32), np.ones(columns, np.float32)
        for part, block in self._blocks():
            self._centre[part] = block.mean(axis=0)
            if scaling != "none":
                spread = block.std(axis=0) if scaling == "standard" else np.ptp(block, axis=0)
                constant = spread <= 1e-6 * np.abs(self._centre[part]) + 1e-12
                self._spread[part] = np.where(constant, np.inf, spread)
        self._is_wide = columns > rows
        self.features: Floats
        if self._is_wide:
            gram = np.zeros((rows, rows))
            for _, block in self._blocks():
                gram += block @ block.T
            gram.flat[:: rows + 1] += 1e-4 * gram.trace() / rows + 1e-12
            self.features = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True)
        else:
            self.features = np.concatenate([block for _, block in self._blocks()], axis=1)

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        width = max(1, _CELLS_AT_ONCE // len(self._embeddings))
        for start in range(0, self._embeddings.shape[1], width):
            part = slice(start, start + width)
            yield part, (self._embeddings[:, part] - self._centre[part]) / self._spread[part]

    def back_end(self, weights: NDArray[np.floating], bias: Floats) -> Linear:
        """The map on unscaled embeddings that does what `weights` does on `features`."""
        if self._is_wide:
            duals = scipy.linalg.solve_triangular(self.features, weights, lower=True, trans="T")
            weights = np.concatenate([block.T @ duals.astype(np.float32) for _, block in self._blocks()])
        weights = weights / self._spread[:, None]
        return Linear(weights=weights, bias=bias - self._centre @ weights)


BackEndRecipe = SvmRecipe
