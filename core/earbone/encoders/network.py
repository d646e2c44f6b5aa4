"""Any ONNX network that takes a window as a whole."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from earbone.encoders.base import EncoderStage
from earbone.frontends.base import present, repeated
from earbone.grid import Windows
from earbone.parts import Floats, Graph
from earbone.runtime import open_session


def as_planes(channels: Floats, least: int, most: int | None = None) -> Floats:
    """(planes, frames, ...) with each channel's frames repeated to one length. Silence stays 0."""
    planes = [present(channel) for channel in channels]
    length = max(least, *map(len, planes))
    return np.stack([repeated(plane, min(length, most or length)) for plane in planes])


class Network(EncoderStage):
    """A graph from (1, planes, frames, bins), or from samples, to (1, dimensions).

    Leading axes of size 1 are fitted to the graph's input. An output with more axes is averaged.
    """

    kind: Literal["network"] = "network"
    graph: Graph
    int8_error: float | None = None
    planes: int = 1
    """More than one is the 2019 paper's feature-level fusion of channels."""
    least_frames: int = 1
    most_frames: int | None = None

    @property
    def channels(self) -> int:
        return self.planes

    def __call__(self, frames: Floats, windows: Windows) -> Floats:
        groups = frames.reshape(-1, self.planes, *frames.shape[1:])
        return np.repeat([self._embed(group) for group in groups], self.planes, axis=0)[:, None]

    def _embed(self, group: Floats) -> Floats:
        planes, port = as_planes(group, self.least_frames, self.most_frames), self._session.get_inputs()[0]
        shape = (1, 1, *planes.shape)[-len(port.shape) :]
        output = self._session.run(None, {port.name: planes.reshape(shape)})[0]
        embedding = np.asarray(output.reshape(-1, output.shape[-1]).mean(axis=0), np.float32)
        return embedding * np.nan if np.isnan(group).all() else embedding

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph)


class ChannelNetworks(EncoderStage):
    """A network for each channel of an array, and their embeddings side by side.

    One channel alone, and the 2019 paper's embedding-level and score-level fusion, are all linear
    back ends on this.
    """

    kind: Literal["channel_networks"] = "channel_networks"
    networks: tuple[Network, ...]

    @property
    def channels(self) -> int:
        return len(self.networks)

    def __call__(self, frames: Floats, windows: Windows) -> Floats:
        parts = [network(frames[index :: self.channels], windows) for index, network in enumerate(self.networks)]
        return np.repeat(np.concatenate(parts, axis=-1), self.channels, axis=0)
