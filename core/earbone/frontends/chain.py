"""Named front ends that feed each other."""

from collections.abc import Mapping

from earbone.frontends import FrontEnd
from earbone.parts import Floats

AUDIO = "audio"


def lineage(front_ends: Mapping[str, FrontEnd], name: str) -> dict[str, FrontEnd]:
    """The front end of this name and all that it is computed from."""
    if name == AUDIO:
        return {}
    return {**lineage(front_ends, front_ends[name].source), name: front_ends[name]}


class Frames(dict[str, Floats]):
    """The output of each front end for one stretch of audio, computed once and on demand."""

    def __init__(self, front_ends: Mapping[str, FrontEnd], audio: Floats) -> None:
        super().__init__({AUDIO: audio})
        self._front_ends = front_ends

    def __missing__(self, name: str) -> Floats:
        front_end = self._front_ends[name]
        self[name] = front_end(self[front_end.source])
        return self[name]
