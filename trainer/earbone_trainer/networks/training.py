"""The training loop that every network shares."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from earbone.backends import Linear
from earbone.bundle.manifest import Pretrained
from earbone.errors import EarboneError
from earbone.malloc import keep_freed_memory
from earbone.progress import progress
from earbone.target import MultiClass, Target, Value
from earbone_trainer.errors import RecipeError
from earbone_trainer.networks.fitted import NO_LICENCE
from earbone_trainer.recipes.encoders import Schedule
from earbone_trainer.run_progress import set_share_done

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

_WARM_UP = 0.1


def mixed_precision() -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if DEVICE.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


@contextmanager
def from_timm(name: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, OSError, AttributeError) as error:
        needs = "It must be a model in timm, for a trunk a ResNet with those blocks. Weights come from huggingface.co."
        raise RecipeError(f"Cannot build '{name}': {error}\n{needs}") from error


def timm_origin(name: str) -> Pretrained:
    is_registered = ":" not in name  # otherwise it is a folder or a repository
    config = timm.models.get_pretrained_cfg(name) if is_registered else None
    return Pretrained(name=name, licence=config.license if config and config.license else NO_LICENCE)


class Head(nn.Module):
    """The fully connected layer that a network learns through."""

    def __init__(self, features: int, target: Target, schedule: Schedule) -> None:
        super().__init__()
        self.dropout = nn.Dropout(schedule.dropout)
        self.linear = nn.Linear(features, target.outputs)
        self._target = target
        self._smoothing = schedule.label_smoothing

    def loss(self, embeddings: Tensor, targets: Tensor) -> Tensor:
        """Against encoded labels (batch, outputs)."""
        outputs = self.linear(self.dropout(embeddings.float()))
        target = self._target
        if isinstance(target, Value):
            centred = 2 * (targets - target.lowest) / (target.highest - target.lowest) - 1
            return functional.mse_loss(outputs, centred)
        if isinstance(target, MultiClass):
            return functional.cross_entropy(outputs, targets, label_smoothing=self._smoothing)
        known = ~targets.isnan()
        smoothed = targets[known] * (1 - self._smoothing) + self._smoothing / 2
        return functional.binary_cross_entropy_with_logits(outputs[known], smoothed)

    def back_end(self) -> Linear:
        return Linear(weights=self.linear.weight.numpy(force=True).T, bias=self.linear.bias.numpy(force=True))


def optimise(
    modules: Iterable[nn.Module], next_loss: Callable[[], Tensor], schedule: Schedule, steps: int, title: str
) -> None:
    """Train on the loss of each step, and leave the modules on the CPU in evaluation mode."""
    keep_freed_memory(blocks_under=2**25, in_all=2**29)  # fetching each step's tensors anew takes a fifth of the time
    whole = nn.ModuleList(modules).to(DEVICE).train()
    rate = schedule.learning_rate
    decay = schedule.weight_decay
    optimiser: torch.optim.Optimizer
    if schedule.optimiser == "sgd":
        optimiser = torch.optim.SGD(whole.parameters(), rate, momentum=0.9, nesterov=True, weight_decay=decay)
    else:
        optimiser = torch.optim.AdamW(whole.parameters(), rate, weight_decay=decay, fused=True)
    for step in progress(range(steps), title, steps):
        optimiser.param_groups[0]["lr"] = rate * rate_factor(schedule, step, steps)
        loss = next_loss()
        if not loss.isfinite():
            raise EarboneError("training_diverged", f"{title} diverged. Lower the recipe's learning_rate.")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        set_share_done((step + 1) / steps)
    whole.cpu().eval()


def rate_factor(schedule: Schedule, step: int, steps: int) -> float:
    if schedule.optimiser == "sgd":
        return 0.1 ** (5 * step // (2 * steps))
    done = (step + 0.5) / steps
    return min(done / _WARM_UP, (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2)
