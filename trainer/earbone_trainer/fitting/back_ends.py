"""Fits each kind of back end. Each gives candidates, and held-out scores choose among them."""

from collections.abc import Callable

import numpy as np

from earbone.backends import BackEnd, Linear, Trees
from earbone.encoders import ChannelNetworks
from earbone.parts import Floats
from earbone.target import Target
from earbone_trainer.fitting.svm import SvmProblem
from earbone_trainer.networks.fitted import FittedEncoder
from earbone_trainer.recipes.back_ends import BackEndRecipe, HeadRecipe, SvmRecipe, TreesRecipe

Examples = Callable[[], tuple[Floats, Floats]]
"""Embeddings and their targets, computed only if they are asked for."""


def fit_candidates(
    recipe: BackEndRecipe, fitted: FittedEncoder, examples: Examples, target: Target, seed: int
) -> list[BackEnd]:
    match recipe:
        case HeadRecipe():
            assert fitted.head is not None
            return [fitted.head]
        case TreesRecipe():
            from earbone_trainer.fitting.trees import boosters_graph, fit_boosters  # needs the system's libgomp

            return [Trees(graph=boosters_graph(fit_boosters(recipe, *examples(), target, seed)))]
        case SvmRecipe():
            embeddings, targets = examples()
            if isinstance(fitted.encoder, ChannelNetworks):
                by_channel = embeddings.reshape(len(embeddings), fitted.encoder.channels, -1)
                return [*_channel_svms(recipe, by_channel, targets, target)]
            return [*_svms(recipe, embeddings, targets, target)]


def _svms(recipe: SvmRecipe, embeddings: Floats, targets: Floats, target: Target) -> list[Linear]:
    """One for each C."""
    unread = int(embeddings.shape[1] * (1 - recipe.last_share))
    problem = SvmProblem(embeddings[:, unread:], recipe.scaling)
    svms = [problem.solve(targets, target, c) for c in recipe.c]
    return [Linear(weights=np.pad(svm.weights, ((unread, 0), (0, 0))), bias=svm.bias) for svm in svms]


def _channel_svms(recipe: SvmRecipe, embeddings: Floats, targets: Floats, target: Target) -> list[Linear]:
    """From (examples, channels, dimensions). Each candidate reads the channels' embeddings side by side."""
    channels = embeddings.shape[1]
    if recipe.fuse == "embedding":
        return [Linear.mean_of([svm] * channels) for svm in _svms(recipe, embeddings.mean(axis=1), targets, target)]
    by_channel = [_svms(recipe, embeddings[:, channel], targets, target) for channel in range(channels)]
    if recipe.fuse == "score":
        return [Linear.mean_of(svms) for svms in zip(*by_channel, strict=True)]
    candidates = []
    for channel, svms in enumerate(by_channel):
        only_this = np.eye(channels)[:, [channel]]
        candidates += [Linear(weights=np.kron(only_this, svm.weights), bias=svm.bias) for svm in svms]
    return candidates
