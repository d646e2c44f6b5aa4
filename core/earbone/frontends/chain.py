"""Named front ends that feed each other."""

from collections.abc import Mapping
from typing import TypeVar

from earbone.frontends import FrontEnd
from earbone.frontends.base import AUDIO, Stage
from earbone.parts import Context, Floats

AnyStage = TypeVar("AnyStage", bound=Stage)


def lineage(front_ends: Mapping[str, AnyStage], name: str) -> dict[str, AnyStage]:
    """The front end of this name and all that it is computed from."""
    if name == AUDIO:
        return {}
    earlier = [lineage(front_ends, source) for source in front_ends[name].sources]
    return {key: part for parts in earlier for key, part in parts.items()} | {name: front_ends[name]}


def whole_context(front_ends: Mapping[str, FrontEnd], stage: Stage) -> Context:
    """The context of a stage together with all that it is computed from."""
    if (own := stage.context) is None:
        raise ValueError(f"a {type(stage).__name__} takes a window as a whole, so the grid cannot be shared")
    earlier = [whole_context(front_ends, front_ends[name]) for name in stage.sources if name != AUDIO]
    before_s, after_s = Context.widest(earlier)
    return Context(own.before_s + before_s, own.after_s + after_s)


class Frames(dict[str, Floats]):
    """The output of each front end for one stretch of audio, computed once and on demand."""

    def __init__(self, front_ends: Mapping[str, FrontEnd], audio: Floats) -> None:
        super().__init__({AUDIO: audio})
        self._front_ends = front_ends

    def __missing__(self, name: str) -> Floats:
        front_end = self._front_ends[name]
        self[name] = front_end(*(self[source] for source in front_end.sources))
        return self[name]
