"""Labelled clips, through a bundle's embedder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbone.audio.blocks import BLOCK_SAMPLES
from earbone.blas import one_blas_thread
from earbone.model import Model
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Context, Floats
from earbone.progress import progress
from earbone.scoring.pooling import Pooled
from earbone.scoring.windows import embed_windows
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.errors import DataError


@dataclass(frozen=True)
class EmbeddedClip:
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

    def fused(self, model: Model) -> Floats:
        """(windows, outputs)"""
        return self.window_outputs(model)[:, 0]

    def labelled_windows(self, model: Model, column: int) -> list[int]:
        """Those that its label for this output is true of. A clip with an event need not have it in every window."""
        wanted = self.clip.target[column]
        if math.isnan(wanted):
            return []
        if model.event_target and wanted == 1:
            return [int(self.fused(model)[:, column].argmax())]
        return list(range(len(self.seconds)))


def embed_clips(model: Model, clips: Sequence[Clip]) -> list[EmbeddedClip]:
    with one_blas_thread():
        embedded = ordered_map(lambda clip: _embed(model, clip), clips, usable_cores())
        return list(progress(embedded, "Embedding", len(clips)))


def _embed(model: Model, clip: Clip) -> EmbeddedClip:
    """With the audio around it, so that a stretch of a long file has the embeddings that a scan gave it."""
    grid = model.embedder.grid
    context = model.embedder.context or Context(0, 0)
    step = grid.step_s * clip.sample_rate
    steps_before = min(math.ceil(context.before_s / grid.step_s), clip.first_frame // step)
    start = clip.first_frame - steps_before * step
    end = min(clip.first_frame + clip.frames + context.after_s * clip.sample_rate, clip.audio.frames)
    pieces = (clip.audio.read(first, min(BLOCK_SAMPLES, end - first)) for first in range(start, end, BLOCK_SAMPLES))
    own_windows = grid.count_windows(math.ceil(clip.duration_s))

    found: dict[str, list[Floats]] = {name: [] for name in model.embedder.encoders}
    seconds = []
    for first_window, analysed_s, embeddings in embed_windows(model.embedder, pieces):
        numbers = first_window - steps_before + np.arange(len(analysed_s))
        kept = (numbers >= 0) & (numbers < own_windows) & (analysed_s > 0)
        for rows in embeddings.values():
            kept &= np.isfinite(rows[:, 0])
        seconds += analysed_s[kept].tolist()
        for name, rows in embeddings.items():
            found[name].append(rows[kept])
    if not seconds:
        raise DataError(f"{clip.row.place}: this part of {clip.row.path.name} has too little sound to analyse.")
    joined = {name: np.concatenate(rows) for name, rows in found.items()}
    return EmbeddedClip(clip, joined, np.array(seconds, np.float32))
