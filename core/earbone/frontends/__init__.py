"""Front ends turn audio into frames, or frames into other frames.

Audio is (channels, seconds, samples) and frames are (channels, seconds, frames, bins). Keeping the
seconds as an axis gives every matrix product the same shape however long the audio is, and so the
same bits. A frame that touches missing audio is NaN in every bin. A front end that takes a window
as a whole may put all its frames in one "second".
"""

from typing import Annotated

from pydantic import Field

from earbone.frontends.cepstrum import Cepstrum
from earbone.frontends.compare import Compare
from earbone.frontends.constant_q import ConstantQ
from earbone.frontends.decibels import Decibels
from earbone.frontends.group_delay import GroupDelay
from earbone.frontends.picture import Picture
from earbone.frontends.plain import Concatenation, Waveform
from earbone.frontends.plp import Plp
from earbone.frontends.spectrum import Spectrum

FrontEnd = Annotated[
    Spectrum | Decibels | Cepstrum | Picture | ConstantQ | Plp | GroupDelay | Waveform | Concatenation | Compare,
    Field(discriminator="kind"),
]

__all__ = [
    "Cepstrum",
    "Compare",
    "Concatenation",
    "ConstantQ",
    "Decibels",
    "FrontEnd",
    "GroupDelay",
    "Picture",
    "Plp",
    "Spectrum",
    "Waveform",
]
