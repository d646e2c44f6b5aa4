"""What `manifest.json` says."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from earbone.bundle.probe import Probe
from earbone.model import Model
from earbone.parts import Array, Floats, Part
from earbone.result import Notice

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
"""Tasks and versions are folder names and parts of URLs."""

Name = Annotated[str, Field(pattern=NAME_PATTERN)]


class Metric(Part):
    value: float
    low: float | None = Field(None, description="The 95% interval. Null if the groups are too few for one.")
    high: float | None = None


class Evaluation(Part):
    """Metrics from one set of rows."""

    description: str
    clips: int
    groups: int
    thresholds: dict[str, list[float]] = {}
    """Those that each class's fused score was judged at. In cross-validation, each fold has its own."""
    fused: dict[str, Metric]
    subsystems: dict[str, dict[str, Metric]]
    classes: dict[str, dict[str, Metric]] = {}
    """Of the fused score, where classes may overlap. `fused` then has their mean."""


class Training(Part):
    recipe: dict[str, Any]
    seed: int
    data_digest: str
    clip_digests: Array
    """Of every clip that the model was fitted or tuned on, so that an evaluation can tell."""
    recording_digests: Array | None = None
    """Of the files that those clips were cut from."""
    synthetic: bool
    earbone_version: str


class Sample(Part):
    """A bounded sample of training embeddings, from which back ends can be fitted again."""

    embeddings: Array
    """(examples, dimensions) in float16, divided by `scale`."""
    scale: Array

    @classmethod
    def of(cls, embeddings: Floats) -> Self:
        scale = np.abs(embeddings).max(axis=0, initial=1e-30)
        return cls(embeddings=(embeddings / scale).astype(np.float16), scale=scale)

    def restored(self) -> Floats:
        return np.asarray(self.embeddings * self.scale, np.float32)


class Pretrained(Part):
    """Someone else's model that the bundle holds, or was trained from."""

    name: str
    licence: str
    """As its makers state it."""


class Manifest(Part):
    task: Name
    version: Name
    parent: Name | None = None
    """The version that this one was adapted from."""
    created: str
    terms: str
    pretrained: dict[str, Pretrained]
    """By the stage that it is in."""
    notices: list[Notice]
    """These go with every result."""
    metrics: dict[str, Evaluation]
    training: Training
    model: Model
    probe: Probe
    samples: dict[str, Sample]
    """By encoder."""
