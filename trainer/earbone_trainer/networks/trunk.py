"""Trains a trunk, and exports it as the core's encoder."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import scipy.special
import torch
from numpy.typing import NDArray
from torch import Tensor

from earbone.blas import one_blas_thread
from earbone.encoders import Trunk
from earbone.encoders.trunk import as_images
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Context, Floats
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.examples.sampler import Sampler, draw_seeds
from earbone_trainer.fitting.encoders import TrunkRecipe
from earbone_trainer.fitting.material import FittedEncoder, Material
from earbone_trainer.networks.export import export, quantised_if_close
from earbone_trainer.networks.resnet import ResNetTrunk
from earbone_trainer.networks.training import DEVICE, Head, from_timm, mixed_precision, optimise

_FOCUS_ROUNDS = 6
_MOST_FOCUSED_S = 120
_CHECK_EXAMPLES = 128


def build_trunk(recipe: TrunkRecipe, material: Material) -> tuple[ResNetTrunk, Context]:
    with from_timm(recipe.network):
        network = ResNetTrunk(recipe.network, recipe.blocks, pretrained=recipe.pretrained, width=recipe.width)
    _, seconds, frames_per_s, _ = material.noise_frames().shape
    if seconds != material.grid.window_s or frames_per_s % network.stride:
        raise ValueError(f"a trunk reads frames at a rate that its stride, {network.stride}, divides")
    return network, network.context(frames_per_s)


def fit_trunk(recipe: TrunkRecipe, material: Material) -> FittedEncoder:
    torch.manual_seed(material.seed)
    schedule, sampler, rng = recipe.schedule, material.sampler(), material.rng()
    network, reach = build_trunk(recipe, material)
    network.to(memory_format=torch.channels_last)
    head = Head(2 * network.features, material.target, schedule)
    steps = schedule.steps(len(material.clips))
    vague = _vaguely_labelled(material)

    def draw(seeds: NDArray[np.int64]) -> tuple[Floats, Tensor]:
        audio, targets = sampler.batch(seeds)
        return material.frames(audio), torch.from_numpy(targets).to(DEVICE)

    def batches() -> Generator[tuple[Floats, Tensor], None, None]:
        """Drawn ahead on other threads, though never past a change of focus, so that a seed gives one model."""
        for done in range(0, steps, in_a_round := -(-steps // _FOCUS_ROUNDS)):
            if done:
                network.eval()
                sampler.focus = {clip.digest: _focus(network, head, material, clip) for clip in vague}
                network.train()
            seeds = [draw_seeds(rng, schedule.batch_size) for _ in range(min(in_a_round, steps - done))]
            yield from ordered_map(draw, seeds, usable_cores())

    def loss_at(_: int) -> Tensor:
        frames, targets = next(drawn)
        share = rng.beta(recipe.mixup, recipe.mixup) if recipe.mixup else 0.0
        share = max(share, 1 - share)
        embeddings = _pooled(*_steps(network, _blended(frames, share) if recipe.mixup else frames))
        return share * head.loss(embeddings, targets) + (1 - share) * head.loss(embeddings, targets.roll(1))

    with closing(batches()) as drawn, _half_the_cores():
        optimise([network, head], loss_at, schedule, steps, f"Training {recipe.network}")

    def images(sampler: Sampler) -> list[Floats]:
        audio, _ = sampler.batch(draw_seeds(rng, _CHECK_EXAMPLES))
        return list(as_images(material.frames(audio))[0][:, None])

    real = images(material.sampler(augmented=False))
    graph, int8_error = export(network, real, any_length=True), None
    if recipe.precision == "int8":
        graph, int8_error = quantised_if_close(graph, images(sampler), real)
    trunk = Trunk(source=recipe.source, graph=graph, int8_error=int8_error, reach=reach)
    return FittedEncoder(encoder=trunk, head=head.back_end(), focus=sampler.focus)


def _blended(frames: Floats, share: float) -> Floats:
    """Each example with the one before it, scaled so that the background keeps its roughness."""
    heard, missing = np.nan_to_num(frames), np.isnan(frames)
    blend = (share * heard + (1 - share) * np.roll(heard, 1, axis=0)) / math.hypot(share, 1 - share)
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


def _steps(network: ResNetTrunk, frames: Floats) -> tuple[Tensor, Tensor]:
    """The network's (batch, steps, features), and which steps saw audio."""
    images, usable = (torch.from_numpy(array).to(DEVICE) for array in as_images(frames))
    with mixed_precision():
        steps = network(images.contiguous(memory_format=torch.channels_last))
    return steps.float(), usable.reshape(*steps.shape[:2], -1).any(dim=-1, keepdim=True)


def _pooled(steps: Tensor, usable: Tensor) -> Tensor:
    """The core's pooling, in a form that has gradients."""
    steps = steps * usable
    return torch.cat([steps.sum(dim=1) / usable.sum(dim=1).clamp(min=1), steps.amax(dim=1)], dim=1)


def _vaguely_labelled(material: Material) -> Sequence[Clip]:
    """Positive clips in which some windows or channels may hold no event."""
    return [
        clip
        for clip in material.clips
        if material.scope == "events" and clip.target == 1 and clip.duration_s <= _MOST_FOCUSED_S
        if clip.duration_s > material.grid.window_s + 1 or len(clip.live_channels) > 1
    ]


@torch.no_grad()
def _focus(network: ResNetTrunk, head: Head, material: Material, clip: Clip) -> Floats:
    grid = material.grid
    audio = grid.into_seconds(clip.read()[list(clip.live_channels)])
    steps, usable = _steps(network, material.frames(audio))
    per_s = steps.shape[1] // audio.shape[1]
    starts = np.arange(grid.count_windows(audio.shape[1])) * grid.step_s * per_s
    spans = [np.s_[:, start : start + grid.window_s * per_s] for start in starts]
    logits = torch.cat([head.linear(_pooled(steps[span], usable[span])) for span in spans], dim=1)
    return np.asarray(scipy.special.softmax(logits.numpy(force=True)), np.float32)
