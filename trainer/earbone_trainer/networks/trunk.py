"""Trains a trunk, or takes a pretrained one, and exports it as the core's encoder."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import scipy.special
import torch
from numpy.typing import NDArray
from torch import Tensor

from earbone.blas import one_blas_thread
from earbone.bundle.manifest import Pretrained
from earbone.encoders import Trunk
from earbone.encoders.trunk import as_images
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Context, Floats
from earbone_trainer.augmentation.generated import nuisance_in_noise
from earbone_trainer.augmentation.sampler import Sampler, draw_seeds
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.networks import animals
from earbone_trainer.networks.along_time import AlongTime
from earbone_trainer.networks.export import export, quantised_if_close
from earbone_trainer.networks.fitted import FittedEncoder
from earbone_trainer.networks.resnet import ResNetTrunk
from earbone_trainer.networks.training import DEVICE, Head, from_timm, mixed_precision, optimise, timm_origin
from earbone_trainer.recipes.encoders import ANIMALS, FrozenTrunkRecipe, TrunkRecipe

_FOCUS_ROUNDS = 6
_MOST_FOCUSED_S = 120
_CHECK_EXAMPLES = 128


def build_trunk(recipe: TrunkRecipe | FrozenTrunkRecipe, data: TrainingData) -> tuple[AlongTime, Context]:
    network: AlongTime
    pretrained, width = (recipe.pretrained, recipe.width) if isinstance(recipe, TrunkRecipe) else (True, 1)
    if recipe.network == ANIMALS:
        network = animals.AnimalTrunk(pretrained=pretrained)
    else:
        with from_timm(recipe.network):
            network = ResNetTrunk(recipe.network, recipe.blocks, pretrained=pretrained, width=width)
    return network, _reach(network, data)


def _origin(network: str) -> Pretrained:
    return animals.ORIGIN if network == ANIMALS else timm_origin(network)


def _reach(network: AlongTime, data: TrainingData) -> Context:
    _, seconds, frames_per_s, _ = data.noise_frames().shape
    if seconds != data.grid.window_s or frames_per_s % network.stride:
        raise ValueError(f"a trunk reads frames at a rate that its stride, {network.stride}, divides")
    return network.context(frames_per_s)


def fit_trunk(recipe: TrunkRecipe, data: TrainingData) -> FittedEncoder:
    torch.manual_seed(data.seed)
    network, reach = build_trunk(recipe, data)
    network.to(memory_format=torch.channels_last)
    head = Head(2 * network.features, data.target, recipe.schedule)
    sampler = data.sampler()
    rng = data.rng()
    _train(network, head, recipe, data, sampler, rng)

    def images(sampler: Sampler) -> list[Floats]:
        audio, _ = sampler.batch(draw_seeds(rng, _CHECK_EXAMPLES))
        return _images(data, audio)

    real = images(data.sampler(augmented=False))
    graph = export(network, real, any_length=True)
    int8_error = None
    if recipe.precision == "int8":
        graph, int8_error = quantised_if_close(graph, images(sampler), real)
    trunk = Trunk(source=recipe.source, graph=graph, int8_error=int8_error, reach=reach)
    origin = _origin(recipe.network) if recipe.pretrained else None
    return FittedEncoder(encoder=trunk, head=head.back_end(), focus=sampler.focus, pretrained=origin)


def export_frozen_trunk(recipe: FrozenTrunkRecipe, data: TrainingData) -> FittedEncoder:
    """Its int8 ranges come from generated sounds, so that one graph serves every corpus and fold."""
    network, reach = build_trunk(recipe, data)
    network.eval()
    grid = data.grid
    rng = np.random.default_rng(0)
    length = grid.window_s * grid.sample_rate
    sounds = np.stack([nuisance_in_noise(rng, length, grid.sample_rate) for _ in range(_CHECK_EXAMPLES)])
    images = _images(data, grid.into_seconds(sounds))
    graph = export(network, images, any_length=True)
    int8_error = None
    if recipe.precision == "int8":
        graph, int8_error = quantised_if_close(graph, images, images)
    trunk = Trunk(source=recipe.source, graph=graph, int8_error=int8_error, reach=reach)
    return FittedEncoder(encoder=trunk, pretrained=_origin(recipe.network))


def _images(data: TrainingData, audio: Floats) -> list[Floats]:
    """Each example as a batch of one."""
    batch, _ = as_images(data.frames(audio))
    return list(batch[:, None])


def _train(
    network: AlongTime, head: Head, recipe: TrunkRecipe, data: TrainingData, sampler: Sampler, rng: np.random.Generator
) -> None:
    steps = recipe.schedule.steps(len(data.clips))
    steps_in_a_round = math.ceil(steps / _FOCUS_ROUNDS)
    weakly_labelled = _weakly_labelled(data)

    def draw(seeds: NDArray[np.int64]) -> tuple[Floats, Tensor]:
        audio, targets = sampler.batch(seeds)
        return data.frames(audio), torch.from_numpy(targets).to(DEVICE)

    def batches() -> Generator[tuple[Floats, Tensor], None, None]:
        """Drawn ahead on other threads, though never past a change of focus, so that a seed gives one model."""
        for done in range(0, steps, steps_in_a_round):
            if done:
                network.eval()
                sampler.focus = {clip.digest: _focus(network, head, data, clip) for clip in weakly_labelled}
                network.train()
            count = min(steps_in_a_round, steps - done)
            seeds = [draw_seeds(rng, recipe.schedule.batch_size) for _ in range(count)]
            yield from ordered_map(draw, seeds, usable_cores())

    def next_loss() -> Tensor:
        frames, targets = next(drawn)
        if not recipe.mixup:
            return head.loss(embed(network, frames), targets)
        share = rng.beta(recipe.mixup, recipe.mixup)
        share = max(share, 1 - share)
        embeddings = embed(network, _blended(frames, share))
        return share * head.loss(embeddings, targets) + (1 - share) * head.loss(embeddings, targets.roll(1, dims=0))

    with closing(batches()) as drawn, _half_the_cores():
        optimise([network, head], next_loss, recipe.schedule, steps, f"Training {recipe.network}")


def _blended(frames: Floats, share: float) -> Floats:
    """Each example with the one before it, scaled so that the background keeps its roughness."""
    missing = np.isnan(frames)
    filled = np.nan_to_num(frames)
    blend = (share * filled + (1 - share) * np.roll(filled, 1, axis=0)) / math.hypot(share, 1 - share)
    return np.where(missing & np.roll(missing, 1, axis=0), np.nan, blend).astype(np.float32)


@contextmanager
def _half_the_cores() -> Iterator[None]:
    """Drawing an example costs about as much as learning from it."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, min(before, usable_cores() // 2)))
    try:
        with one_blas_thread():
            yield
    finally:
        torch.set_num_threads(before)


def embed(network: AlongTime, frames: Floats) -> Tensor:
    """What the core's `Trunk` gives for each example as one window, in a form that has gradients."""
    return _pooled(*_steps(network, frames))


def _steps(network: AlongTime, frames: Floats) -> tuple[Tensor, Tensor]:
    """The network's (batch, steps, features), and which steps saw audio."""
    images, usable = (torch.from_numpy(array).to(DEVICE) for array in as_images(frames))
    with mixed_precision():
        steps = network(images.contiguous(memory_format=torch.channels_last))
    return steps.float(), usable.reshape(*steps.shape[:2], -1).any(dim=-1, keepdim=True)


def _pooled(steps: Tensor, usable: Tensor) -> Tensor:
    steps = steps * usable
    mean = steps.sum(dim=1) / usable.sum(dim=1).clamp(min=1)
    return torch.cat([mean, steps.amax(dim=1)], dim=1)


def _weakly_labelled(data: TrainingData) -> Sequence[Clip]:
    """Positive clips in which some windows or channels may hold no event."""
    if data.scope != "events":
        return []

    def is_weak(clip: Clip) -> bool:
        is_long = clip.duration_s > data.grid.window_s + 1 and not clip.row.is_mark
        return is_long or len(clip.live_channels) > 1

    return [clip for clip in data.clips if 1 in clip.target and clip.duration_s <= _MOST_FOCUSED_S and is_weak(clip)]


@torch.no_grad()
def _focus(network: AlongTime, head: Head, data: TrainingData, clip: Clip) -> Floats:
    """(live channels, windows): a softmax of the network's own belief that each holds the clip's classes."""
    grid = data.grid
    audio = grid.into_seconds(clip.read()[list(clip.live_channels)])
    steps, usable = _steps(network, data.frames(audio))
    steps_per_s = steps.shape[1] // audio.shape[1]
    own_classes = [column for column, wanted in enumerate(clip.target) if wanted == 1]
    logits = []
    for window in range(grid.count_windows(audio.shape[1])):
        start = window * grid.step_s * steps_per_s
        span = slice(start, start + grid.window_s * steps_per_s)
        embeddings = _pooled(steps[:, span], usable[:, span])
        logits.append(head.linear(embeddings)[:, own_classes].mean(dim=1))
    return np.asarray(scipy.special.softmax(torch.stack(logits, dim=1).numpy(force=True)), np.float32)
