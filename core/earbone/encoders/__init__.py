"""Encoders turn frames (channels, seconds, frames, bins) into (channels, windows, dimensions).

Each works through the audio once and pools its results per window, so overlap costs little.
"""

from typing import Annotated

from pydantic import Field

from earbone.encoders.fisher import FisherVector
from earbone.encoders.trunk import Trunk

Encoder = Annotated[Trunk | FisherVector, Field(discriminator="kind")]

__all__ = ["Encoder", "FisherVector", "Trunk"]
