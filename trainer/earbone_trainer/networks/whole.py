"""Trains the networks that take a window as a whole, and exports them as the core's encoders."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from earbone.backends import Linear
from earbone.encoders import ChannelNetworks, Network
from earbone.encoders.network import as_planes
from earbone.frontends.base import present
from earbone.parts import Floats
from earbone_trainer.augmentation.sampler import Sampler, draw_seeds
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.networks import architectures
from earbone_trainer.networks.architectures import Architecture
from earbone_trainer.networks.export import export, quantised_if_close
from earbone_trainer.networks.fitted import FittedEncoder
from earbone_trainer.networks.resnet import ResNetTrunk
from earbone_trainer.networks.training import DEVICE, Head, from_timm, mixed_precision, optimise, timm_origin
from earbone_trainer.recipes.encoders import NetworkRecipe

_CHECK_EXAMPLES = 32


def build_network(recipe: NetworkRecipe, data: TrainingData) -> Architecture:
    planes = data.channels if recipe.channels == "stacked" else 1
    frames, bins = present(data.noise_frames()[0]).shape
    match recipe.architecture:
        case "cnn_fc" | "cnn_gru":
            return architectures.ColdNetwork(planes, frames, bins, recurrent=recipe.architecture == "cnn_gru")
        case "cnn_lstm":
            return architectures.WaveformNetwork(planes, bins)
        case "autoencoder":
            return architectures.Autoencoder(planes, bins)
    with from_timm(recipe.network):
        if recipe.architecture == "timm":
            return architectures.ImageNetwork(recipe.network, planes, pretrained=recipe.pretrained)
        trunk = ResNetTrunk(
            recipe.network, recipe.blocks, pretrained=recipe.pretrained, planes=planes, width=recipe.width
        )
        return architectures.PooledTrunk(trunk, planes)


def fit_network(recipe: NetworkRecipe, data: TrainingData) -> FittedEncoder:
    is_from_timm = recipe.pretrained and recipe.architecture in ("timm", "trunk")
    origin = timm_origin(recipe.network) if is_from_timm else None
    if recipe.channels != "separate":
        network, head = _fit(recipe, data, range(data.channels) if data.channels > 1 else None)
        return FittedEncoder(encoder=network, head=head, pretrained=origin)
    networks, heads = zip(*(_fit(recipe, data, [channel]) for channel in range(data.channels)), strict=True)
    encoder = ChannelNetworks(source=recipe.source, networks=networks)
    return FittedEncoder(encoder=encoder, head=Linear.mean_of(heads), pretrained=origin)


def _fit(recipe: NetworkRecipe, data: TrainingData, channels: Sequence[int] | None) -> tuple[Network, Linear]:
    # Every channel's network starts alike, so that a mean of their embeddings has a meaning.
    torch.manual_seed(data.seed)
    schedule = recipe.schedule
    sampler = data.sampler()
    rng = data.rng()
    network = build_network(recipe, data).to(memory_format=torch.channels_last)
    head = Head(network.features, data.target, schedule)
    planes = len(channels or [0])
    window_frames = len(present(data.noise_frames()[0]))
    second_frames = len(present(data.noise_frames(1)[0]))
    fixed = window_frames if network.fixed_length or window_frames == second_frames else None

    def draw(sampler: Sampler, count: int) -> tuple[Floats, Floats]:
        """(count, planes, frames, bins). A batch of mixed lengths is repeated or clipped to its median."""
        audio, targets = sampler.batch(draw_seeds(rng, count), channels)
        frames = data.frames(audio)
        length = fixed or max(network.least_frames, int(np.median([len(present(plane)) for plane in frames])))
        groups = frames.reshape(count, planes, *frames.shape[1:])
        return np.stack([as_planes(group, length, length) for group in groups]), targets

    def next_loss() -> Tensor:
        pictures, targets = (torch.from_numpy(array).to(DEVICE) for array in draw(sampler, schedule.batch_size))
        with mixed_precision():
            embeddings = network(pictures.contiguous(memory_format=torch.channels_last))
        unsupervised = network.own_loss(pictures, embeddings)
        if unsupervised is None:
            return head.loss(embeddings, targets)
        return unsupervised + head.loss(embeddings.detach(), targets)

    name = recipe.network if recipe.architecture in ("timm", "trunk") else recipe.architecture
    optimise([network, head], next_loss, schedule, schedule.steps(len(data.clips)), f"Training {name}")
    real = list(draw(data.sampler(augmented=False), _CHECK_EXAMPLES)[0][:, None])
    graph = export(network, real, any_length=not fixed)
    int8_error = None
    if recipe.precision == "int8":
        graph, int8_error = quantised_if_close(graph, list(draw(sampler, _CHECK_EXAMPLES)[0][:, None]), real)
    encoder = Network(
        source=recipe.source,
        graph=graph,
        int8_error=int8_error,
        planes=planes,
        least_frames=fixed or network.least_frames,
        most_frames=fixed,
    )
    return encoder, head.back_end()
