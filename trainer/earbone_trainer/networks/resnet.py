"""An image ResNet, cut down to a trunk that runs along a spectrogram."""

import timm
from timm.models.resnet import BasicBlock
from torch import Tensor, nn
from torch.nn import functional

from earbone_trainer.networks.along_time import AlongTime


class _PackedStem(nn.Module):
    """A ResNet's first convolution (7 x 7, stride 2) as a 4 x 4 one on 2 x 2 blocks of its input.

    It starts out as the same function, but ONNX Runtime's fast int8 kernels need four planes.
    """

    def __init__(self, first: nn.Module) -> None:
        super().__init__()
        weight = functional.pixel_unshuffle(functional.pad(first.get_parameter("weight"), (1, 0, 1, 0)), 2)
        self.convolution = nn.Conv2d(weight.shape[1], len(weight), kernel_size=4, bias=False)
        self.convolution.weight.data.copy_(weight)

    def forward(self, image: Tensor) -> Tensor:
        frames, bins = image.shape[2:]
        padded = functional.pad(image, (4, 2 + bins % 2, 4, 2 + frames % 2))
        return self.convolution.forward(functional.pixel_unshuffle(padded, 2))


class ResNetTrunk(AlongTime):
    """The stem and the first `blocks[i]` blocks of each stage."""

    def __init__(
        self, name: str, blocks: tuple[int, ...], *, pretrained: bool, planes: int = 1, width: float = 1
    ) -> None:
        whole = timm.create_model(name, pretrained=pretrained, in_chans=planes)
        kept = [f"layer{stage}.{block}" for stage, count in enumerate(blocks, start=1) for block in range(count)]
        if width < 1:
            _narrow(whole, kept, width)
        stem = _PackedStem(whole.get_submodule("conv1"))
        layers = nn.Sequential(*map(whole.get_submodule, ("bn1", "act1", "maxpool", *kept)))
        super().__init__(stem, layers, stem_reach=4, stem_stride=2)


def _narrow(whole: nn.Module, blocks: list[str], width: float) -> None:
    """Keeps the channels with the largest gains, so that what is left is still a pretrained start."""

    def cut(convolution_path: str, norm_path: str, inputs: Tensor | slice, outputs: Tensor | None = None) -> Tensor:
        convolution, norm = whole.get_submodule(convolution_path), whole.get_submodule(norm_path)
        assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        if outputs is None:
            outputs = norm.weight.abs().topk(8 * round(norm.num_features * width / 8)).indices
        convolution.weight = nn.Parameter(convolution.weight.detach()[outputs][:, inputs])
        convolution.out_channels, convolution.in_channels = convolution.weight.shape[:2]
        whole.set_submodule(norm_path, narrow := nn.BatchNorm2d(len(outputs)))
        narrow.load_state_dict({name: part[outputs] if part.ndim else part for name, part in norm.state_dict().items()})
        return outputs

    stream = cut("conv1", "bn1", slice(None))
    for path in blocks:
        if not isinstance(block := whole.get_submodule(path), BasicBlock):
            raise ValueError("a width below 1 needs a ResNet of basic blocks, such as resnet18")
        inner = cut(f"{path}.conv1", f"{path}.bn1", stream)
        outputs = cut(f"{path}.conv2", f"{path}.bn2", inner, None if block.downsample else stream)
        if block.downsample:
            cut(f"{path}.downsample.0", f"{path}.downsample.1", stream, outputs)
        stream = outputs
