"""What every trunk has."""

import math

import torch
from torch import Tensor, nn

from earbone.parts import Context

_DB_TO_UNIT = 0.1


class AlongTime(nn.Module):
    """A stem and further layers, averaged over frequency.

    (batch, planes, frames, bins) in decibels -> (batch, frames / stride, features).
    """

    def __init__(self, stem: nn.Module, layers: nn.Sequential, *, stem_reach: int, stem_stride: int) -> None:
        super().__init__()
        self.stem = stem
        self.layers = layers
        self.features = [m for m in self.modules() if isinstance(m, nn.Conv2d)][-1].out_channels
        self.reach, self.stride = stem_reach, stem_stride
        for path, layer in layers.named_modules():
            if isinstance(layer, nn.Conv2d | nn.MaxPool2d) and "downsample" not in path:
                self.reach += self.stride * (_along_time(layer.kernel_size) // 2)
                self.stride *= _along_time(layer.stride)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.mean(self.layers(self.stem(frames * _DB_TO_UNIT)), dim=3).transpose(1, 2)

    def context(self, frames_per_s: int) -> Context:
        """A step is centred on its first frame, so the network looks less far ahead than back."""
        ahead = self.reach - (self.stride - 1)
        return Context(math.ceil(self.reach / frames_per_s), math.ceil(ahead / frames_per_s))


def _along_time(size: int | tuple[int, ...]) -> int:
    return size if isinstance(size, int) else size[0]
