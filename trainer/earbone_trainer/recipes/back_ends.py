"""Back ends as recipes state them."""

from typing import Annotated, Literal

from pydantic import Field

from earbone.parts import Part

Scaling = Literal["standard", "minmax", "none"]


class SvmRecipe(Part):
    """A linear SVM, or for a value a linear SVR."""

    kind: Literal["svm"] = "svm"
    c: tuple[Annotated[float, Field(gt=0)], ...] = Field((1e-4, 1e-3, 1e-2), min_length=1)
    """Held-out scores choose among these."""
    scaling: Scaling = "standard"
    last_share: float = Field(1.0, gt=0, le=1)
    """Read only this share of the embedding, from its end: of Whisper's, the later layers."""
    fuse: Literal["one", "embedding", "score"] = "embedding"
    """With a network for each channel: use the best one, the mean embedding, or the mean of their SVMs."""


class HeadRecipe(Part):
    """The back end that the encoder brings: a network's FC layer, or a log-likelihood ratio."""

    kind: Literal["head"]


class TreesRecipe(Part):
    """LightGBM. The 2019 paper gives only its losses, so the rest are our choices."""

    kind: Literal["trees"]
    rounds: int = Field(200, gt=0)
    leaves: int = Field(15, ge=2)
    learning_rate: float = Field(0.05, gt=0)
    feature_fraction: float = Field(0.1, gt=0, le=1)


BackEndRecipe = Annotated[SvmRecipe | HeadRecipe | TreesRecipe, Field(discriminator="kind")]
