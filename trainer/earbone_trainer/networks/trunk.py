"""Trains a trunk, and exports it as the core's encoder."""

from collections.abc import Sequence

import numpy as np
import scipy.special
import torch
from torch import Tensor

from earbone.encoders import Trunk
from earbone.encoders.trunk import as_images
from earbone.parts import Floats
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.errors import RecipeError
from earbone_trainer.fitting.encoders import FittedEncoder, Material, TrunkRecipe
from earbone_trainer.networks.export import export, quantise, relative_error, run_graph
from earbone_trainer.networks.resnet import ResNetTrunk
from earbone_trainer.networks.training import DEVICE, Head, mixed_precision, optimise
from earbone_trainer.progress import say

_FOCUS_ROUNDS = 6
_MOST_FOCUSED_S = 120
_CHECK_EXAMPLES = 128
_MOST_INT8_ERROR = 0.15


def build_trunk(recipe: TrunkRecipe, frames_per_s: int) -> ResNetTrunk:
    try:
        network = ResNetTrunk(recipe.network, recipe.blocks, pretrained=recipe.pretrained)
    except (RuntimeError, OSError, AttributeError) as error:
        cause = f"Cannot build '{recipe.network}' with blocks {list(recipe.blocks)}: {error}"
        raise RecipeError(f"{cause}\nIt must be a timm ResNet, and its weights come from huggingface.co.") from error
    if frames_per_s % network.stride:
        raise RecipeError(f"The trunk's stride, {network.stride}, must divide frames_per_s, {frames_per_s}.")
    return network


def fit_trunk(recipe: TrunkRecipe, material: Material) -> FittedEncoder:
    torch.manual_seed(material.seed)
    schedule, sampler, rng = recipe.schedule, material.sampler(), material.rng()
    frames_per_s = material.blank_frames().shape[2]
    network = build_trunk(recipe, frames_per_s)
    network.to(memory_format=torch.channels_last)
    head = Head(2 * network.features, material.target, schedule)
    steps = schedule.steps(len(material.clips))
    vague = _vaguely_labelled(material)

    def loss_at(step: int) -> Tensor:
        if step and step % -(-steps // _FOCUS_ROUNDS) == 0:
            network.eval()
            sampler.focus = {clip.digest: _focus(network, head, material, clip) for clip in vague}
            network.train()
        audio, targets = sampler.batch(rng.integers(2**63, size=schedule.batch_size))
        embeddings = _pooled(*_steps(network, material.frames(audio)))
        return head.loss(embeddings, torch.from_numpy(targets).to(DEVICE))

    optimise([network, head], loss_at, schedule, steps, f"Training {recipe.network}")

    def images(audio: Floats) -> list[Floats]:
        return list(as_images(material.frames(audio))[0][:, None])

    real = images(material.sampler(augmented=False).batch(rng.integers(2**63, size=_CHECK_EXAMPLES))[0])
    graph, int8_error = export(network, real), None
    if recipe.precision == "int8":
        small = quantise(graph, images(sampler.batch(rng.integers(2**63, size=_CHECK_EXAMPLES))[0]))
        error = relative_error(run_graph(small, real), run_graph(graph, real))
        if error < _MOST_INT8_ERROR:
            graph, int8_error = small, error
        else:
            say(f"int8 would change the network's output by {error:.0%}, so it stays fp32, which is slower.")
    trunk = Trunk(source=recipe.source, graph=graph, int8_error=int8_error, context=network.context(frames_per_s))
    return FittedEncoder(encoder=trunk, head=head.back_end(), focus=sampler.focus)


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
