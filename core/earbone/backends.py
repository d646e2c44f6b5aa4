"""Back ends turn embeddings (..., dimensions) into outputs (..., outputs)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from earbone.parts import FloatArray, Floats, Graph, Part
from earbone.runtime import open_session


class Linear(Part):
    """A linear SVM or SVR with its scaling folded in, a network's head, or a log-likelihood ratio."""

    kind: Literal["linear"] = "linear"
    weights: FloatArray
    """(dimensions, outputs)"""
    bias: FloatArray
    """(outputs,)"""

    def __call__(self, embeddings: Floats) -> Floats:
        return embeddings @ self.weights + self.bias

    @classmethod
    def mean_of(cls, parts: Sequence["Linear"]) -> "Linear":
        """The mean of these maps, for their inputs side by side."""
        weights = np.concatenate([part.weights for part in parts]) / len(parts)
        return cls(weights=weights, bias=np.mean([part.bias for part in parts], axis=0))


class Trees(Part):
    """Gradient-boosted trees, as an ONNX graph."""

    kind: Literal["trees"] = "trees"
    graph: Graph

    def __call__(self, embeddings: Floats) -> Floats:
        outputs = self._session.run(None, {"embeddings": embeddings.reshape(-1, embeddings.shape[-1])})[0]
        # Trees would score NaN without complaint.
        return np.where(np.isnan(embeddings[..., :1]), np.nan, outputs.reshape(*embeddings.shape[:-1], -1))

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)


BackEnd = Annotated[Linear | Trees, Field(discriminator="kind")]
