"""Encoders as recipes state them."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from earbone.frontends.base import AUDIO, Stage
from earbone.parts import Context, Part

Precision = Literal["fp32", "int8"]
Blocks = Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=4)]

ANIMALS = "animals"
"""The name of the trunk that comes with Earbone."""
ANIMAL_WEIGHTS = Path(__file__).parent.parent / "networks" / "animals.pt"

_TIMM_FOLDER_PREFIX = "local-dir:"


def _weight_files(network: str) -> list[Path]:
    if network == ANIMALS:
        return [ANIMAL_WEIGHTS]
    if not network.startswith(_TIMM_FOLDER_PREFIX):
        return []
    return list(Path(network.removeprefix(_TIMM_FOLDER_PREFIX)).glob("*"))


class Schedule(Part):
    """How long and how fast a network learns."""

    epochs: float = Field(30, gt=0)
    """An epoch draws as many examples as there are clips."""
    most_examples: int | None = Field(None, gt=0)
    """Bounds the training time on a large corpus."""
    batch_size: int = Field(32, ge=2)
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """AdamW warms up and then anneals. SGD is the 2019 paper's: Nesterov momentum 0.9, and a rate
    that falls tenfold after 40% and 80% of the training, which is every 12 of its 30 epochs."""
    learning_rate: float = Field(0.002, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    dropout: float = Field(0.0, ge=0, lt=1)
    """Before the head."""

    def steps(self, clips: int) -> int:
        examples = self.epochs * clips
        if self.most_examples:
            examples = min(examples, self.most_examples)
        return max(2, round(examples / self.batch_size))


class _EncoderRecipe(Stage):
    examples_per_clip: float | None = Field(None, ge=0)
    """Augmented windows for its back ends. With 0 they see each clip as it is. With augmentation, 4 by default."""
    most_examples: int = Field(40_000, ge=32)

    learns: ClassVar[bool] = True
    """Whether it depends on the training clips."""
    has_head: ClassVar[bool] = False

    @property
    def local_files(self) -> list[Path]:
        """The files on this machine that it is made from."""
        return []


class _FromFrames(_EncoderRecipe):
    """It can work along a shared grid."""

    @property
    def context(self) -> Context:
        return Context(0, 0)


class _Trained(_EncoderRecipe):
    network: str = "resnet18.a1_in1k"
    """A model's name in timm. A trunk can also be "animals"."""
    pretrained: bool = True
    blocks: Blocks = (2, 2, 1)
    """How many blocks of each stage a trunk keeps."""
    width: float = Field(1.0, ge=0.125, le=1)
    """The share of each layer's channels that a trunk keeps. Its cost goes with the square of this."""
    precision: Precision = "fp32"
    schedule: Schedule = Schedule()

    has_head = True

    @property
    def local_files(self) -> list[Path]:
        return _weight_files(self.network)


class TrunkRecipe(_Trained, _FromFrames):
    """A ResNet that runs once along time."""

    kind: Literal["trunk"]
    precision: Precision = "int8"
    mixup: float = Field(0, ge=0)
    """Pairs of examples and their targets are blended, by a share drawn from Beta(mixup, mixup)."""


class FrozenTrunkRecipe(_FromFrames):
    """A trunk as it was pretrained. On a few dozen sounds of each class, it does better than one that is trained."""

    kind: Literal["frozen_trunk"]
    network: str = "resnet18.tv_in1k"
    """A ResNet's name in timm, or "animals"."""
    blocks: Blocks = (2, 2, 2)
    precision: Precision = "int8"

    learns = False

    @property
    def local_files(self) -> list[Path]:
        return _weight_files(self.network)


class NetworkRecipe(_Trained):
    """A network that takes each window as a whole."""

    kind: Literal["network"]
    architecture: Literal["timm", "trunk", "cnn_fc", "cnn_gru", "cnn_lstm", "autoencoder"] = "timm"
    channels: Literal["each", "stacked", "separate"] = "each"
    """An array's channels go through one network in turn, through one together, or through one each."""


class SpeechEncoderRecipe(_EncoderRecipe):
    """The frozen encoder of a Whisper, wav2vec2, HuBERT or WavLM model."""

    kind: Literal["speech_encoder", "whisper"]
    source: str = AUDIO
    """For Whisper, a picture of mel bands. The others read the audio, whatever this says."""
    model: str = "openai/whisper-tiny"
    """A name on Hugging Face, or a folder."""
    precision: Precision = "fp32"

    learns = False

    @property
    def local_files(self) -> list[Path]:
        return list(Path(self.model).glob("*"))


class OnnxRecipe(_EncoderRecipe):
    """The user's own embedder, with one input: samples, or a front end's frames."""

    kind: Literal["onnx"]
    source: str = AUDIO
    file: Path
    """Relative to the recipe. It is copied into the bundle."""
    least_frames: int = Field(1, gt=0)

    learns = False


class MixtureRecipe(_FromFrames):
    components: int = Field(32, gt=0)
    frames_per_component: int = Field(300, ge=10)
    iterations: int = Field(20, gt=0)


class FisherRecipe(MixtureRecipe):
    kind: Literal["fisher"]


class LikelihoodsRecipe(MixtureRecipe):
    """A mixture for each class. With two classes its head is their log-likelihood ratio."""

    kind: Literal["likelihoods"]

    has_head = True


class WordsRecipe(_FromFrames):
    """Words are sampled by k-means++, and a frame counts for its 10 nearest, as in the challenges."""

    kind: Literal["words"]
    words: int = Field(500, gt=0)
    assignments: int = Field(10, gt=0)


class MeanRecipe(_FromFrames):
    kind: Literal["mean"]

    learns = False


EncoderRecipe = Annotated[
    TrunkRecipe
    | FrozenTrunkRecipe
    | NetworkRecipe
    | SpeechEncoderRecipe
    | OnnxRecipe
    | FisherRecipe
    | LikelihoodsRecipe
    | WordsRecipe
    | MeanRecipe,
    Field(discriminator="kind"),
]
