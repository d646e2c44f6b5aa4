"""Back ends as recipes state them. Each gives candidates, and held-out scores choose among them."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from earbone.backends import BackEnd, Linear, Trees
from earbone.encoders import ChannelNetworks
from earbone.parallel import usable_cores
from earbone.parts import Floats, Part
from earbone.target import Target
from earbone_trainer.fitting.material import FittedEncoder
from earbone_trainer.fitting.svm import Scaling, SvmProblem

Examples = Callable[[], tuple[Floats, Floats]]
"""Embeddings and their targets, computed only if they are asked for."""


class SvmRecipe(Part):
    """A linear SVM, or for a value a linear SVR."""

    kind: Literal["svm"] = "svm"
    c: tuple[Annotated[float, Field(gt=0)], ...] = Field((1e-4, 1e-3, 1e-2), min_length=1)
    scaling: Scaling = "standard"
    last_share: float = Field(1.0, gt=0, le=1)
    """Read only this share of the embedding, from its end: of Whisper's, the later layers."""
    fuse: Literal["one", "embedding", "score"] = "embedding"
    """With a network for each channel: use the best one, the mean embedding, or the mean of their SVMs."""

    def candidates(self, fitted: FittedEncoder, examples: Examples, target: Target, seed: int) -> list[BackEnd]:
        embeddings, targets = examples()

        def by_c(columns: Floats) -> list[Linear]:
            unread = int(columns.shape[1] * (1 - self.last_share))
            problem = SvmProblem(columns[:, unread:], self.scaling)
            svms = [problem.solve(targets, target, c) for c in self.c]
            return [Linear(weights=np.pad(svm.weights, ((unread, 0), (0, 0))), bias=svm.bias) for svm in svms]

        if not isinstance(fitted.encoder, ChannelNetworks):
            return [*by_c(embeddings)]
        count = fitted.encoder.channels
        channels = embeddings.reshape(len(embeddings), count, -1)
        if self.fuse == "embedding":
            return [Linear.mean_of([svm] * count) for svm in by_c(channels.mean(axis=1))]
        by_channel = [by_c(channels[:, index]) for index in range(count)]
        if self.fuse == "score":
            return [Linear.mean_of(svms) for svms in zip(*by_channel, strict=True)]
        return [
            Linear(weights=np.kron(np.eye(count)[:, [index]], svm.weights), bias=svm.bias)
            for index, svms in enumerate(by_channel)
            for svm in svms
        ]


class HeadRecipe(Part):
    """The back end that the encoder brings: a network's FC layer, or a log-likelihood ratio."""

    kind: Literal["head"]

    def candidates(self, fitted: FittedEncoder, examples: Examples, target: Target, seed: int) -> list[BackEnd]:
        assert fitted.head is not None
        return [fitted.head]


class TreesRecipe(Part):
    """LightGBM. The 2019 paper gives only its losses, so the rest are our choices."""

    kind: Literal["trees"]
    rounds: int = Field(200, gt=0)
    leaves: int = Field(15, ge=2)
    learning_rate: float = Field(0.05, gt=0)
    feature_fraction: float = Field(0.1, gt=0, le=1)

    def candidates(self, fitted: FittedEncoder, examples: Examples, target: Target, seed: int) -> list[BackEnd]:
        from earbone_trainer.fitting.trees import booster_graph, fit_booster  # needs the system's libgomp

        booster = fit_booster(
            *examples(),
            target,
            self.rounds,
            num_leaves=self.leaves,
            learning_rate=self.learning_rate,
            feature_fraction=self.feature_fraction,
            num_threads=usable_cores(),
            seed=seed % 2**31,
        )
        return [Trees(graph=booster_graph(booster, target.outputs))]


BackEndRecipe = Annotated[SvmRecipe | HeadRecipe | TreesRecipe, Field(discriminator="kind")]
