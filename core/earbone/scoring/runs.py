"""Cuts a stream of audio into runs: consecutive windows with all the context that they need.

A run can be scored by itself, on any thread, and its length has no effect on a score.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from earbone.grid import Grid, Windows
from earbone.parts import Context, Floats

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


def cut_runs(stream: Iterable[Floats], grid: Grid, context: Context | None, *, eager: bool = False) -> Iterator[Run]:
    """Runs from pieces (channels, samples) at the grid's sample rate.

    They are long, which is quickest, unless `eager` asks for each window as soon as it can be scored.
    With no context, each window is a run.
    """
    longest_s, context = (_LONGEST_RUN_S, context) if context else (grid.step_s, Context(0, 0))
    pieces: list[Floats] = []
    rate, held, held_from_s, start_s = grid.sample_rate, 0, 0, 0

    def run(samples: Floats, count: int) -> Run:
        windows = grid.windows(count, start_s - held_from_s)
        return Run(grid.into_seconds(samples), windows, start_s, held_from_s + samples.shape[1] / rate)

    def ready() -> int:
        return (held_from_s + held // rate - context.after_s - grid.window_s - start_s) // grid.step_s + 1

    for piece in stream:
        pieces.append(piece)
        held += piece.shape[1]
        most = max(1, min(longest_s, _CHANNEL_SECONDS // len(piece)) // grid.step_s)
        while (count := min(ready(), most)) >= (1 if eager else most):
            samples, end_s = _joined(pieces), start_s + (count - 1) * grid.step_s + grid.window_s + context.after_s
            yield run(samples[:, : (end_s - held_from_s) * rate], count)
            start_s += count * grid.step_s
            dropped_s = max(0, start_s - context.before_s - held_from_s)
            pieces = [samples[:, dropped_s * rate :]]
            held_from_s += dropped_s
            held -= dropped_s * rate
    if left := grid.count_windows(held_from_s - (-held // rate)) - start_s // grid.step_s:
        yield run(_joined(pieces), left)


def _joined(pieces: list[Floats]) -> Floats:
    """A channel that begins midway is missing until then."""
    if len(pieces) == 1:
        return pieces[0]
    joined = np.empty((len(pieces[-1]), sum(piece.shape[1] for piece in pieces)), np.float32)
    start = 0
    for piece in pieces:
        place = joined[:, start : start + piece.shape[1]]
        place[: len(piece)], place[len(piece) :] = piece, np.nan
        start += piece.shape[1]
    return joined
