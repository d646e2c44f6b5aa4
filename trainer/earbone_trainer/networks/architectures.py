"""Networks that take a window as a whole: (batch, planes, frames, bins) -> (batch, features)."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from earbone_trainer.networks.resnet import ResNetTrunk


class Architecture(nn.Module):
    features: int
    least_frames = 1
    fixed_length = False

    def own_loss(self, pictures: Tensor, embeddings: Tensor) -> Tensor | None:
        """For a network that learns without labels."""
        return None


class ImageNetwork(Architecture):
    """A timm model up to its global average pooling, so that any length will do."""

    least_frames = 80  # InceptionV3 needs 75

    def __init__(self, name: str, planes: int, *, pretrained: bool) -> None:
        super().__init__()
        body = timm.create_model(name, pretrained=pretrained, in_chans=planes, num_classes=0)
        self.layers = nn.Sequential(nn.BatchNorm2d(planes), body)
        self.features = int(body.head_hidden_size)  # type: ignore[arg-type]

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.flatten(self.layers(pictures), 1)


class PooledTrunk(Architecture):
    """A trunk, on a whole window."""

    least_frames = 48

    def __init__(self, trunk: ResNetTrunk, planes: int) -> None:
        super().__init__()
        self.centre, self.trunk, self.features = nn.BatchNorm2d(planes), trunk, 2 * trunk.features

    def forward(self, pictures: Tensor) -> Tensor:
        steps = self.trunk(10 * self.centre(pictures))  # the trunk takes decibels
        return torch.cat([steps.mean(dim=1), steps.amax(dim=1)], dim=1)


class ColdNetwork(Architecture):
    """CNN+FC and CNN+GRU+FC, from the 2017 paper's Table 1. Its last FC layer is the head.

    Where the paper is silent: pooling follows every convolution and strides along frequency,
    activations are ReLU, dropout is 0.5, and the GRU gives its last state.
    """

    fixed_length = True

    def __init__(self, planes: int, frames: int, bins: int, *, recurrent: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.BatchNorm2d(planes)]
        for kernels, size in ((16, 7), (32, 5), (32, 3), (32, 3)):
            layers += [nn.Conv2d(planes, kernels, size, padding=size // 2, bias=False), nn.BatchNorm2d(kernels)]
            layers += [nn.MaxPool2d(3, stride=(1, 2), padding=1), nn.ReLU()]
            planes, bins = kernels, -(-bins // 2)
        self.convolutions = nn.Sequential(*layers, nn.Dropout(0.5))
        self.features = 500 if recurrent else 50
        self.gru = nn.GRU(planes * bins, self.features, batch_first=True) if recurrent else None
        self.dense = (
            None
            if recurrent
            else nn.Sequential(
                nn.Flatten(), nn.Linear(frames * planes * bins, self.features), nn.BatchNorm1d(self.features), nn.ReLU()
            )
        )

    def forward(self, pictures: Tensor) -> Tensor:
        slices: Tensor = self.convolutions(pictures).transpose(1, 2).flatten(2)
        embeddings: Tensor = self.dense(slices) if self.dense else self.gru(slices.float())[0][:, -1]  # type: ignore[misc]
        return embeddings


class WaveformNetwork(Architecture):
    """The 2017 challenge's end-to-end baseline: two convolutions in each 40 ms frame, then two LSTM layers.

    The paper gives no sizes, so these are ours.
    """

    fixed_length = True
    features = 128

    def __init__(self, planes: int, samples: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.Conv2d(planes, 40, (1, 21), padding=(0, 10)), nn.BatchNorm2d(40), nn.MaxPool2d((1, 4)), nn.ReLU()),
            *(nn.Conv2d(40, 40, (1, 21), padding=(0, 10)), nn.BatchNorm2d(40), nn.MaxPool2d((1, 10)), nn.ReLU()),
        )
        self.lstm = nn.LSTM(40 * (samples // 40), self.features, num_layers=2, batch_first=True)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.mean(self.lstm(self.convolutions(frames).transpose(1, 2).flatten(2).float())[0], dim=1)


class Autoencoder(Architecture):
    """auDeep's recurrent autoencoder: two GRU layers of 256 read a spectrogram, and two write it backwards.

    Its decoder runs one way, since a two-way one would be shown the frames that it is to predict.
    """

    fixed_length = True
    features = 512

    def __init__(self, planes: int, bins: int) -> None:
        super().__init__()
        self.centre = nn.BatchNorm2d(planes, affine=False)
        self.encoder, self.decoder = (nn.GRU(planes * bins, 256, num_layers=2, batch_first=True) for _ in range(2))
        self.summary, self.output = nn.Linear(self.features, self.features), nn.Linear(256, planes * bins)

    def _sequence(self, pictures: Tensor) -> Tensor:
        return torch.flatten(self.centre(pictures).transpose(1, 2), 2).float()

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.tanh(self.summary(self.encoder(self._sequence(pictures))[1].transpose(0, 1).flatten(1)))

    def own_loss(self, pictures: Tensor, embeddings: Tensor) -> Tensor:
        wanted = self._sequence(pictures).flip(1)
        state = embeddings.float().reshape(len(wanted), 2, -1).transpose(0, 1).contiguous()
        written = self.output(self.decoder(functional.pad(wanted, (0, 0, 1, -1)), state)[0])
        return functional.mse_loss(written, wanted).sqrt()
