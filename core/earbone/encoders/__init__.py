"""Encoders turn frames (channels, seconds, frames, bins) into (channels, windows, dimensions).

On a shared grid each works through the audio once and pools per window, so overlap costs little.
A window with no frames gets NaN.
"""

from typing import Annotated

from pydantic import Field

from earbone.encoders.fisher import FisherVector
from earbone.encoders.mixture import Likelihoods
from earbone.encoders.network import ChannelNetworks, Network
from earbone.encoders.trunk import Trunk
from earbone.encoders.words import AudioWords, Mean

Encoder = Annotated[
    Trunk | Network | ChannelNetworks | FisherVector | Likelihoods | AudioWords | Mean, Field(discriminator="kind")
]

__all__ = ["AudioWords", "ChannelNetworks", "Encoder", "FisherVector", "Likelihoods", "Mean", "Network", "Trunk"]
