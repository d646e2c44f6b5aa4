"""The trunk that comes with Earbone. It learned to tell animals and everyday sounds apart."""

import torch
from timm.models.resnet import BasicBlock, downsample_conv
from torch import nn

from earbone.bundle.manifest import Pretrained
from earbone_trainer.networks.along_time import AlongTime
from earbone_trainer.recipes.encoders import ANIMAL_WEIGHTS

ORIGIN = Pretrained(name="earbone/animals", licence="CC BY-NC-SA 4.0")

_STEM_WIDTH = 32
_WIDEST = 192


class _Blocks(nn.Module):
    """`nn.PixelUnshuffle(2)` on one plane. ONNX Runtime is many times quicker at moving one axis at a time."""

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        batch, _, frames, bands = image.shape
        by_band = image.reshape(batch, -1, 2).transpose(1, 2)
        by_frame = by_band.reshape(batch, -1, 2, bands // 2).transpose(1, 2)
        return by_frame.reshape(batch, 4, frames // 2, bands // 2)


class AnimalTrunk(AlongTime):
    """A small ResNet for 32 frames a second and 128 bands, at which it sees one second to each side.

    Its first layer meets the harmonics at full resolution, and the maximum over frequency then makes the rest cheap.
    """

    def __init__(self, *, pretrained: bool) -> None:
        # ONNX Runtime's fast int8 kernels need four planes.
        stem = nn.Sequential(_Blocks(), nn.Conv2d(4, _STEM_WIDTH, 3, padding=1, bias=False))
        layers = nn.Sequential(
            nn.MaxPool2d((1, 4)),
            nn.BatchNorm2d(_STEM_WIDTH),
            nn.ReLU(),
            BasicBlock(_STEM_WIDTH, _STEM_WIDTH),
            _halving(_STEM_WIDTH, 64),
            BasicBlock(64, 64),
            _halving(64, _WIDEST),
            _across_frequency(_WIDEST),
        )
        super().__init__(stem, layers, stem_reach=2, stem_stride=2)
        if pretrained:
            self.load_state_dict(torch.load(ANIMAL_WEIGHTS))


def _halving(inputs: int, outputs: int) -> BasicBlock:
    return BasicBlock(inputs, outputs, stride=2, downsample=downsample_conv(inputs, outputs, 1, stride=2))


def _across_frequency(width: int) -> BasicBlock:
    """It looks no further in time, which keeps live scoring prompt."""
    block = BasicBlock(width, width)
    block.conv1, block.conv2 = (nn.Conv2d(width, width, (1, 3), padding=(0, 1), bias=False) for _ in range(2))
    return block
