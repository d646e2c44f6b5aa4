"""What comes of fitting an encoder. This module alone in its package needs no PyTorch."""

from earbone.backends import Linear
from earbone.bundle.manifest import Pretrained
from earbone.encoders import Encoder
from earbone.parts import FloatArray, Part

NO_LICENCE = "not stated"


class FittedEncoder(Part):
    encoder: Encoder
    head: Linear | None = None
    """The back end that comes with it: the layer that a network was trained through, or a ratio."""
    focus: dict[str, FloatArray] = {}
    """Where in long positive clips it found the events."""
    pretrained: Pretrained | None = None
