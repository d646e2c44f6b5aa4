"""Cuts a stream of audio into runs: consecutive windows with all the context that they need.

A run can be scored by itself, on any thread, and its length has no effect on a score.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from earbone.audio.blocks import is_missing, join_pieces
from earbone.grid import SHORTEST_S, Grid, Windows
from earbone.parts import Context, Doubles, Floats

_LONGEST_RUN_S = 120
_CHANNEL_SECONDS = 480  # bounds a run's memory however many channels there are


@dataclass(frozen=True)
class Run:
    audio: Floats
    """(channels, seconds, samples)"""
    windows: Windows
    start_s: int
    """Where the first window starts in the stream."""
    end_s: float
    """Where the audio ends in the stream."""

    @property
    def audio_start_s(self) -> int:
        return self.start_s - self.windows.first_s

    def window_times_s(self) -> tuple[Doubles, Doubles]:
        """Each window's start and end."""
        start_s = self.start_s + self.windows.step_s * np.arange(self.windows.count, dtype=np.float64)
        return start_s, np.minimum(start_s + self.windows.window_s, self.end_s).round(3)

    def analysed_s(self) -> Floats:
        """(channels, windows): the audio in each window, or 0 if there is too little to analyse."""
        if is_missing(self.audio):
            return np.zeros((len(self.audio), self.windows.count), np.float32)
        rate = self.audio.shape[-1]
        whole = ~np.isnan(self.audio.max(axis=-1))
        per_second = np.full(whole.shape, rate, np.float32)
        per_second[~whole] -= np.isnan(self.audio[~whole]).sum(axis=-1)
        samples = self.windows.pool(per_second)
        return np.where(samples >= int(SHORTEST_S * rate), samples / rate, 0).astype(np.float32)


def live_channels(analysed_s: Floats) -> list[int]:
    return [*np.flatnonzero(analysed_s.any(axis=1)).tolist()]


def cut_runs(stream: Iterable[Floats], grid: Grid, context: Context | None, *, eager: bool = False) -> Iterator[Run]:
    """Runs from pieces (channels, samples) at the grid's sample rate.

    They are long, which is quickest, unless `eager` asks for each window as soon as it can be scored.
    With no context, each window is a run.
    """
    longest_s = _LONGEST_RUN_S if context else grid.step_s
    before_s, after_s = context or Context(0, 0)
    rate = grid.sample_rate
    held: list[Floats] = []
    held_samples = 0
    held_from_s = 0
    start_s = 0  # of the next window

    def run(samples: Floats, count: int) -> Run:
        windows = grid.windows(count, start_s - held_from_s)
        return Run(grid.into_seconds(samples), windows, start_s, held_from_s + samples.shape[1] / rate)

    def ready_windows() -> int:
        latest_start_s = held_from_s + held_samples // rate - after_s - grid.window_s
        return (latest_start_s - start_s) // grid.step_s + 1

    for piece in stream:
        held.append(piece)
        held_samples += piece.shape[1]
        most = max(1, min(longest_s, _CHANNEL_SECONDS // len(piece)) // grid.step_s)
        while ready_windows() >= (1 if eager else most):
            count = min(ready_windows(), most)
            samples = join_pieces(held)
            end_s = start_s + (count - 1) * grid.step_s + grid.window_s + after_s
            yield run(samples[:, : (end_s - held_from_s) * rate], count)
            start_s += count * grid.step_s
            dropped_s = max(0, start_s - before_s - held_from_s)
            held = _without_first(held, dropped_s * rate) if is_missing(piece) else [samples[:, dropped_s * rate :]]
            held_from_s += dropped_s
            held_samples -= dropped_s * rate
    total_s = held_from_s + math.ceil(held_samples / rate)
    left = grid.count_windows(total_s) - start_s // grid.step_s
    if left:
        yield run(join_pieces(held), left)


def _without_first(pieces: list[Floats], count: int) -> list[Floats]:
    """They stay apart, so that what is missing still takes no memory."""
    kept = []
    for piece in pieces:
        if count < piece.shape[1]:
            kept.append(piece[:, max(0, count) :])
        count -= piece.shape[1]
    return kept or [pieces[-1][:, :0]]
