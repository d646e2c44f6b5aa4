"""Labelled clips, through a bundle's embedder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbone.blas import one_blas_thread
from earbone.errors import DataError
from earbone.model import Model
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats
from earbone.progress import progress
from earbone.scoring.embeddings import embed_pieces
from earbone.scoring.pooling import Pooled
from earbone.voice.gate import VoiceGate
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.surroundings import surrounded


@dataclass(frozen=True)
class EmbeddedClip:
    clip: Clip
    embeddings: dict[str, Floats]
    """By encoder: (windows of every channel, dimensions)."""
    seconds: Floats

    def window_outputs(self, model: Model) -> Floats:
        """(windows, 1 + subsystems, outputs), calibrated, the fused ones first."""
        raw = {name: part(self.embeddings[part.encoder]) for name, part in model.subsystems.items()}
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
    if model.voice:
        embeddings = embed_pieces(model.embedder, VoiceGate(model.voice)(clip.pieces()))
    else:
        embeddings = surrounded(clip, model.embedder, model.scope).embedded(model.embedder)
    readable = embeddings.readable() if embeddings else None
    if readable is None or not len(readable.analysed_s):
        lacking = "voice" if model.voice else "sound"
        raise DataError(f"{clip.row.place}: this part of {clip.row.path.name} has too little {lacking} to analyse.")
    return EmbeddedClip(clip, readable.windows, readable.analysed_s)
