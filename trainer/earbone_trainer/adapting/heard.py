"""Labelled clips as a bundle's embedder hears them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbone.blas import one_blas_thread
from earbone.model import Model
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Context, Floats
from earbone.progress import progress
from earbone.scoring.summary import Pooled
from earbone.scoring.windows import embed_windows
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.errors import DataError


@dataclass(frozen=True)
class Heard:
    clip: Clip
    embeddings: dict[str, Floats]
    """By encoder: (windows of every channel, dimensions)."""
    seconds: Floats

    def window_outputs(self, model: Model) -> Floats:
        """(windows, 1 + subsystems, outputs), calibrated, the fused ones first."""
        raw = {name: part.back_end(self.embeddings[part.encoder]) for name, part in model.subsystems.items()}
        calibrated = model.fusion.calibrate(raw)
        return np.stack([model.fusion.fuse(calibrated), *calibrated.values()], axis=1)

    def outputs(self, model: Model) -> Floats:
        """(1 + subsystems, outputs) for the whole clip."""
        return Pooled(self.window_outputs(model), self.seconds).reduce(model.scope).outputs

    def telling_windows(self, model: Model) -> list[int]:
        """Those that its label is true of. A clip with an event need not have it in every window."""
        if model.scope == "events" and self.clip.target == 1:
            return [int(self.window_outputs(model)[:, 0, 0].argmax())]
        return list(range(len(self.seconds)))


def hear(model: Model, clips: Sequence[Clip]) -> list[Heard]:
    with one_blas_thread():
        heard = ordered_map(lambda clip: _hear(model, clip), clips, usable_cores())
        return list(progress(heard, "Listening", len(clips)))


def _hear(model: Model, clip: Clip) -> Heard:
    """With the audio around it, so that a stretch of a long file has the embeddings that a scan gave it."""
    grid, rate, context = model.embedder.grid, clip.sample_rate, model.embedder.context or Context(0, 0)
    steps_before = min(-(-context.before_s // grid.step_s), clip.first_frame // (rate * grid.step_s))
    start = clip.first_frame - steps_before * grid.step_s * rate
    end = min(clip.first_frame + clip.frames + context.after_s * rate, clip.audio.frames)
    pieces = (clip.audio.read(first, min(60 * rate, end - first)) for first in range(start, end, 60 * rate))
    count = grid.count_windows(-(-clip.frames // rate))
    found: dict[str, list[Floats]] = {name: [] for name in model.embedder.encoders}
    seconds = []
    for first, usable, embeddings in embed_windows(model.embedder, pieces):
        numbers = first - steps_before + np.arange(len(usable))
        finite = (np.isfinite(rows[:, 0]) for rows in embeddings.values())
        kept = np.all([usable > 0, numbers >= 0, numbers < count, *finite], axis=0)
        seconds += usable[kept].tolist()
        for name, rows in embeddings.items():
            found[name].append(rows[kept])
    if not seconds:
        raise DataError(f"{clip.row.place}: this part of {clip.row.path.name} has too little sound to analyse.")
    return Heard(clip, {name: np.concatenate(rows) for name, rows in found.items()}, np.array(seconds, np.float32))
