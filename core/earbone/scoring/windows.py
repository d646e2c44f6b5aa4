"""Scores the windows of a run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbone.detection.track import Track
from earbone.grid import SHORTEST_S
from earbone.model import Embedder, Model
from earbone.parts import Floats
from earbone.scoring.runs import Run, cut_runs
from earbone.target import Target


@dataclass(frozen=True)
class ScoredWindows:
    """Calibrated outputs, (channels, windows, outputs). They are NaN where `analysed_s` is 0."""

    start_s: NDArray[np.float64]
    end_s: NDArray[np.float64]
    analysed_s: Floats
    """(channels, windows)"""
    subsystems: dict[str, Floats]
    fused: Floats
    embeddings: dict[int, Floats]
    """For each live channel, the main encoder's (windows, dimensions)."""

    def track(self, target: Target) -> Track:
        """For a task with events: each class on its best channel."""
        scores = target.scores(self.fused)
        best = np.nan_to_num(scores, nan=-1).argmax(axis=0, keepdims=True)
        return Track(self.start_s, self.end_s, np.take_along_axis(scores, best, axis=0)[0], best[0] + 1)


def _usable_seconds(run: Run) -> Floats:
    """(channels, windows): the audio in each window, or 0 if there is too little to analyse."""
    rate = run.audio.shape[-1]
    whole = ~np.isnan(run.audio.max(axis=-1))
    per_second = np.full(whole.shape, rate, np.float32)
    per_second[~whole] -= np.isnan(run.audio[~whole]).sum(axis=-1)
    samples = run.windows.pool(per_second)
    return np.where(samples >= int(SHORTEST_S * rate), samples / rate, 0).astype(np.float32)


def _live_channels(seconds: Floats) -> list[int]:
    return [*np.flatnonzero(seconds.any(axis=1)).tolist()]


def embed_windows(embedder: Embedder, pieces: Iterable[Floats]) -> Iterator[tuple[int, Floats, dict[str, Floats]]]:
    """For each run of each live channel: its first window's number, and each window's seconds and embeddings."""
    for run in cut_runs(pieces, embedder.grid, embedder.context):
        seconds = _usable_seconds(run)
        for group, embeddings in embedder.by_group(run.audio, run.windows, _live_channels(seconds)):
            for index, channel in enumerate(group):
                own = {name: rows[index] for name, rows in embeddings.items()}
                yield run.start_s // embedder.grid.step_s, seconds[channel], own


def score_run(model: Model, run: Run) -> ScoredWindows:
    analysed_s = _usable_seconds(run)
    raw, embeddings = model.raw_outputs(run.audio, run.windows, _live_channels(analysed_s))
    subsystems = model.fusion.calibrate(raw)
    fused = model.fusion.fuse(subsystems)
    analysed_s[np.isnan(fused).any(axis=-1)] = 0
    for outputs in (fused, *subsystems.values()):
        outputs[analysed_s == 0] = np.nan
    start_s = run.start_s + run.windows.step_s * np.arange(run.windows.count, dtype=np.float64)
    end_s = np.minimum(start_s + run.windows.window_s, run.end_s).round(3)
    return ScoredWindows(start_s, end_s, analysed_s, subsystems, fused, embeddings)
