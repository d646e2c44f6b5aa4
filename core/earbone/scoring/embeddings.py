"""A recording's embeddings, for its windows or as a whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbone.model import Embedder
from earbone.parts import Doubles, Floats
from earbone.scoring.runs import Run, cut_runs, live_channels


@dataclass(frozen=True)
class Embeddings:
    """A row for each window of each channel that was analysed."""

    start_s: Doubles
    end_s: Doubles
    channel: NDArray[np.int64]
    """Counted from 1."""
    analysed_s: Floats
    windows: dict[str, Floats]
    """By encoder: (rows, dimensions)."""

    @classmethod
    def concatenate(cls, parts: Sequence["Embeddings"]) -> "Embeddings":
        return cls(
            start_s=np.concatenate([part.start_s for part in parts]),
            end_s=np.concatenate([part.end_s for part in parts]),
            channel=np.concatenate([part.channel for part in parts]),
            analysed_s=np.concatenate([part.analysed_s for part in parts]),
            windows={name: np.concatenate([part.windows[name] for part in parts]) for name in parts[0].windows},
        )

    def select(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Embeddings":
        windows = {name: embeddings[rows] for name, embeddings in self.windows.items()}
        return Embeddings(self.start_s[rows], self.end_s[rows], self.channel[rows], self.analysed_s[rows], windows)

    def readable(self) -> "Embeddings":
        """Without the rows that had too little sound, for the grid or for any encoder."""
        finite = [np.isfinite(embeddings).all(axis=1) for embeddings in self.windows.values()]
        return self.select(np.all([self.analysed_s > 0, *finite], axis=0))

    @property
    def clip(self) -> dict[str, Floats]:
        """By encoder: the mean of the rows, weighted by duration. It is (dimensions,)."""
        weights = self.analysed_s / self.analysed_s.sum()
        return {name: weights @ embeddings for name, embeddings in self.windows.items()}


def embed_run(embedder: Embedder, run: Run) -> list[Embeddings]:
    """For each live channel, every window. One that was not analysed has an `analysed_s` of 0."""
    analysed_s = run.analysed_s()
    start_s, end_s = run.window_times_s()
    by_channel = []
    for group, embeddings in embedder.by_group(run.audio, run.windows, live_channels(analysed_s)):
        for index, channel in enumerate(group):
            own = {name: rows[index] for name, rows in embeddings.items()}
            by_channel.append(Embeddings(start_s, end_s, np.full(len(start_s), channel + 1), analysed_s[channel], own))
    return by_channel


def embed_pieces(embedder: Embedder, pieces: Iterable[Floats]) -> Embeddings | None:
    """Every window of audio that is at the embedder's rate. None if no channel is live."""
    runs = cut_runs(pieces, embedder.grid, embedder.context)
    parts = [part for run in runs for part in embed_run(embedder, run)]
    return Embeddings.concatenate(parts) if parts else None
