"""Back ends turn embeddings (..., dimensions) into outputs (..., outputs)."""

from typing import Literal

from earbone.parts import FloatArray, Floats, Part


class Linear(Part):
    """A linear SVM or SVR, with any scaling of its input folded in."""

    kind: Literal["linear"] = "linear"
    weights: FloatArray
    """(dimensions, outputs)"""
    bias: FloatArray
    """(outputs,)"""

    def __call__(self, embeddings: Floats) -> Floats:
        return embeddings @ self.weights + self.bias


BackEnd = Linear
