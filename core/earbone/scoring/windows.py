"""Scores the windows of a run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbone.detection.track import Track
from earbone.model import Model
from earbone.parts import Floats
from earbone.scoring.runs import Run, live_channels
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
    run: Run

    def select(self, windows: NDArray[np.bool_] | slice) -> "ScoredWindows":
        return ScoredWindows(
            start_s=self.start_s[windows],
            end_s=self.end_s[windows],
            analysed_s=self.analysed_s[:, windows],
            subsystems={name: outputs[:, windows] for name, outputs in self.subsystems.items()},
            fused=self.fused[:, windows],
            embeddings={channel: rows[windows] for channel, rows in self.embeddings.items()},
            run=self.run,
        )

    def track(self, target: Target) -> Track:
        """For a task with events: each class on its best channel."""
        scores = target.scores(self.fused)
        best = np.nan_to_num(scores, nan=-1).argmax(axis=0, keepdims=True)
        return Track(self.start_s, self.end_s, np.take_along_axis(scores, best, axis=0)[0], best[0] + 1)


def score_run(model: Model, run: Run) -> ScoredWindows:
    analysed_s = run.analysed_s()
    raw, embeddings = model.raw_outputs(run.audio, run.windows, live_channels(analysed_s))
    subsystems = model.fusion.calibrate(raw)
    fused = model.fusion.fuse(subsystems)
    analysed_s[np.isnan(fused).any(axis=-1)] = 0
    for outputs in (fused, *subsystems.values()):
        outputs[analysed_s == 0] = np.nan
    return ScoredWindows(*run.window_times_s(), analysed_s, subsystems, fused, embeddings, run)
