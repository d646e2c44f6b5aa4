"""Encoders as recipes state them. Networks import torch only when they are fitted, as it is slow to."""

import warnings
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from sklearn.cluster import kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from earbone.backends import Linear
from earbone.encoders import AudioWords, FisherVector, Likelihoods, Mean
from earbone.encoders.mixture import Mixture
from earbone.frontends.base import Stage
from earbone.parts import Context, Floats
from earbone.target import Classes
from earbone_trainer.fitting.material import FittedEncoder, Material
from earbone_trainer.networks.schedule import Schedule

Precision = Literal["fp32", "int8"]
Blocks = Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=4)]


class _Recipe(Stage):
    examples_per_clip: float | None = Field(None, gt=0)
    """Fit its back ends on this many augmented windows. By default they see each clip once, as it is."""
    most_examples: int = Field(40_000, ge=32)

    learns: ClassVar[bool] = True
    has_head: ClassVar[bool] = False

    @property
    def augments(self) -> bool:
        return self.examples_per_clip is not None

    def check(self, material: Material) -> None:
        """Raise now whatever would stop `fit` later."""

    @abstractmethod
    def fit(self, material: Material) -> FittedEncoder: ...


class _FromFrames(_Recipe):
    @property
    def context(self) -> Context:
        return Context(0, 0)


class _Trained(_Recipe):
    network: str = "resnet18.a1_in1k"
    """A model's name in timm."""
    pretrained: bool = True
    blocks: Blocks = (2, 2, 1)
    """How many blocks of each stage a trunk keeps."""
    width: float = Field(1.0, ge=0.125, le=1)
    """The share of each layer's channels that a trunk keeps. Its cost goes with the square of this."""
    precision: Precision = "fp32"
    schedule: Schedule = Schedule()

    has_head = True

    @property
    def augments(self) -> bool:
        return True


class TrunkRecipe(_Trained, _FromFrames):
    """A ResNet that runs once along time."""

    kind: Literal["trunk"]
    precision: Precision = "int8"
    mixup: float = Field(0, ge=0)
    """Pairs of examples and their targets are blended, by a share drawn from Beta(mixup, mixup)."""

    def check(self, material: Material) -> None:
        from earbone_trainer.networks.trunk import build_trunk

        build_trunk(self, material)

    def fit(self, material: Material) -> FittedEncoder:
        from earbone_trainer.networks.trunk import fit_trunk

        return fit_trunk(self, material)


class NetworkRecipe(_Trained):
    """A network that takes each window as a whole."""

    kind: Literal["network"]
    architecture: Literal["timm", "trunk", "cnn_fc", "cnn_gru", "cnn_lstm", "autoencoder"] = "timm"
    channels: Literal["each", "stacked", "separate"] = "each"
    """An array's channels go through one network in turn, through one together, or through one each."""

    def check(self, material: Material) -> None:
        from earbone_trainer.networks.whole import build_network

        build_network(self, material)

    def fit(self, material: Material) -> FittedEncoder:
        from earbone_trainer.networks.whole import fit_network

        return fit_network(self, material)


class WhisperRecipe(_Recipe):
    """The frozen encoder of a Whisper model on Hugging Face."""

    kind: Literal["whisper"]
    model: str = "openai/whisper-tiny"
    precision: Precision = "fp32"

    learns = False

    def fit(self, material: Material) -> FittedEncoder:
        from earbone_trainer.networks.whisper import export_whisper

        return FittedEncoder(encoder=export_whisper(self, material))


class OnnxRecipe(_Recipe):
    """The user's own embedder, with one input: samples, or a front end's frames."""

    kind: Literal["onnx"]
    source: str = "audio"
    file: Path
    """Relative to the recipe. It is copied into the bundle."""
    least_frames: int = Field(1, gt=0)

    learns = False

    def fit(self, material: Material) -> FittedEncoder:
        from earbone_trainer.fitting.own_embedder import adopt

        return FittedEncoder(encoder=adopt(self.file, self.least_frames, material))


class _Mixtures(_FromFrames):
    components: int = Field(32, gt=0)
    frames_per_component: int = Field(300, ge=10)
    iterations: int = Field(20, gt=0)

    def mixture(self, frames: Floats, seed: int) -> Mixture:
        """EM from k-means++ seeds, on standardised frames with variances kept above 0.1% of the whole."""
        centre, spread = frames.mean(axis=0), frames.std(axis=0) + 1e-6
        model = GaussianMixture(
            self.components,
            covariance_type="diag",
            reg_covar=1e-3,
            max_iter=self.iterations,
            init_params="k-means++",
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit((frames - centre) / spread)
        weights = np.maximum(model.weights_, 1e-6)
        return Mixture(weights=weights, means=model.means_ * spread + centre, variances=model.covariances_ * spread**2)


class FisherRecipe(_Mixtures):
    kind: Literal["fisher"]

    def fit(self, material: Material) -> FittedEncoder:
        frames, _ = material.some_frames(self.components * self.frames_per_component)
        return FittedEncoder(encoder=FisherVector(source=self.source, mixture=self.mixture(frames, material.seed)))


class LikelihoodsRecipe(_Mixtures):
    """A mixture for each class. With two classes its head is their log-likelihood ratio."""

    kind: Literal["likelihoods"]

    has_head = True

    def check(self, material: Material) -> None:
        if not isinstance(material.target, Classes):
            raise ValueError("it fits a mixture to each class, so it cannot predict a value")

    def fit(self, material: Material) -> FittedEncoder:
        assert isinstance(material.target, Classes)
        count = len(material.target.labels)
        frames, classes = material.some_frames(count * max(4000, self.components * self.frames_per_component))
        mixtures = tuple(self.mixture(frames[classes == index], material.seed) for index in range(count))
        weights = np.array([[-1], [1]]) if count == 2 else np.eye(count) - 1 / count
        head = Linear(weights=weights, bias=np.zeros(weights.shape[1]))
        return FittedEncoder(encoder=Likelihoods(source=self.source, mixtures=mixtures), head=head)


class WordsRecipe(_FromFrames):
    """Words are sampled by k-means++, and a frame counts for its 10 nearest, as in the challenges."""

    kind: Literal["words"]
    words: int = Field(500, gt=0)
    assignments: int = Field(10, gt=0)

    def fit(self, material: Material) -> FittedEncoder:
        frames, _ = material.some_frames(max(10 * self.words, 10_000))
        centre, spread = frames.mean(axis=0), frames.std(axis=0) + 1e-12
        words, _ = kmeans_plusplus((frames - centre) / spread, self.words, random_state=material.seed, n_local_trials=1)
        assignments = min(self.assignments, self.words)
        return FittedEncoder(
            encoder=AudioWords(source=self.source, centre=centre, spread=spread, words=words, assignments=assignments)
        )


class MeanRecipe(_FromFrames):
    kind: Literal["mean"]

    learns = False

    def fit(self, material: Material) -> FittedEncoder:
        return FittedEncoder(encoder=Mean(source=self.source))


EncoderRecipe = Annotated[
    TrunkRecipe
    | NetworkRecipe
    | WhisperRecipe
    | OnnxRecipe
    | FisherRecipe
    | LikelihoodsRecipe
    | WordsRecipe
    | MeanRecipe,
    Field(discriminator="kind"),
]
