"""Front ends turn audio into frames, or frames into other frames.

Audio is (channels, seconds, samples) and frames are (channels, seconds, frames, bins). Keeping the
seconds as an axis gives every matrix product the same shape however long the audio is, and so the
same bits. A frame that touches missing audio is NaN in every bin.
"""

from typing import Annotated

from pydantic import Field

from earbone.frontends.cepstrum import Cepstrum
from earbone.frontends.decibels import Decibels
from earbone.frontends.spectrum import Spectrum

FrontEnd = Annotated[Spectrum | Decibels | Cepstrum, Field(discriminator="kind")]

__all__ = ["Cepstrum", "Decibels", "FrontEnd", "Spectrum"]
