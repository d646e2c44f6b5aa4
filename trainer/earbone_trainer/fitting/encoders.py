"""Encoders as recipes state them."""

import warnings
from typing import Annotated, Literal

from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from earbone.backends import Linear
from earbone.encoders import Encoder, FisherVector
from earbone.parts import FloatArray, Part
from earbone_trainer.fitting.material import Material
from earbone_trainer.networks.schedule import Schedule

__all__ = ["EncoderRecipe", "FisherRecipe", "FittedEncoder", "Material", "TrunkRecipe"]


class FittedEncoder(Part):
    encoder: Encoder
    head: Linear | None = None
    """The layer that a network was trained through."""
    focus: dict[str, FloatArray] = {}
    """Where in long positive clips it found the events."""


class TrunkRecipe(Part):
    """A ResNet that runs once along time."""

    kind: Literal["trunk"]
    source: str
    network: str = "resnet18.a1_in1k"
    """A ResNet's name in timm."""
    pretrained: bool = True
    blocks: tuple[Annotated[int, Field(ge=1)], ...] = Field((2, 2, 1), min_length=1, max_length=4)
    """How many blocks of each stage to keep."""
    precision: Literal["fp32", "int8"] = "int8"
    schedule: Schedule = Schedule()

    def fit(self, material: Material) -> FittedEncoder:
        from earbone_trainer.networks.trunk import fit_trunk  # torch is slow to import

        return fit_trunk(self, material)


class FisherRecipe(Part):
    """Fisher vectors on a Gaussian mixture with diagonal covariances."""

    kind: Literal["fisher"]
    source: str
    components: int = Field(32, gt=0)
    frames_per_component: int = Field(1000, ge=10)
    iterations: int = Field(30, gt=0)

    def fit(self, material: Material) -> FittedEncoder:
        frames = material.some_frames(self.components * self.frames_per_component)
        centre, spread = frames.mean(axis=0), frames.std(axis=0) + 1e-6
        mixture = GaussianMixture(
            self.components,
            covariance_type="diag",
            reg_covar=1e-3,
            max_iter=self.iterations,
            init_params="k-means++",
            random_state=material.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit((frames - centre) / spread)
        return FittedEncoder(
            encoder=FisherVector(
                source=self.source,
                weights=mixture.weights_,
                means=mixture.means_ * spread + centre,
                variances=mixture.covariances_ * spread**2,
            )
        )


EncoderRecipe = Annotated[TrunkRecipe | FisherRecipe, Field(discriminator="kind")]
