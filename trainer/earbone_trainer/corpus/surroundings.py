"""A stretch of a recording with the audio around it, so that its windows score as they do in a scan."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbone.model import Embedder, Scope
from earbone.parts import Context, Doubles
from earbone.scoring.embeddings import Embeddings, embed_pieces
from earbone_trainer.corpus.clips import Clip


class Surrounded(NamedTuple):
    clip: Clip
    """The wider one. Its digest is still that of the stretch."""
    first_s: float = 0
    last_s: float = math.inf
    """Where the stretch's own first and last windows start in it."""

    def are_own(self, window_starts_s: Doubles) -> NDArray[np.bool_]:
        return (window_starts_s >= self.first_s) & (window_starts_s <= self.last_s)

    def embedded(self, embedder: Embedder) -> Embeddings | None:
        embeddings = embed_pieces(embedder, self.clip.pieces())
        return embeddings.select(self.are_own(embeddings.start_s)) if embeddings else None


def surrounded(clip: Clip, embedder: Embedder, scope: Scope) -> Surrounded:
    """One that is shorter than a window lies in the middle of one. A task of whole clips hears only the stretch."""
    if scope != "events" or clip.is_hemmed_in or clip.frames == clip.audio.frames:
        return Surrounded(clip)
    grid = embedder.grid
    rate = clip.sample_rate
    frames = min(max(clip.frames, grid.window_s * rate), clip.audio.frames)
    first = int(np.clip(clip.first_frame - (frames - clip.frames) // 2, 0, clip.audio.frames - frames))

    context = embedder.context or Context(0, 0)
    steps_before = min(math.ceil(context.before_s / grid.step_s), first // (grid.step_s * rate))
    first_s = steps_before * grid.step_s
    last_s = first_s + (grid.count_windows(math.ceil(frames / rate)) - 1) * grid.step_s
    start = first - first_s * rate
    end = min(start + (last_s + grid.window_s + context.after_s) * rate, clip.audio.frames)
    return Surrounded(replace(clip, first_frame=start, frames=end - start), first_s, last_s)
