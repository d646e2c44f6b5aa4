"""Checks blocks against the limits, and marks whatever in them is not sound."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbone.audio.blocks import LARGEST_PIECE_SAMPLES, Block, Limits
from earbone.audio.health import Health
from earbone.parts import Floats
from earbone.result import Notice

_CELLS_PER_S = 50  # silence and damage are judged in cells, counted from the first sample
_LEAST_CELL_FRAMES = 16
_GAP_EDGE_CELLS = 12  # longer than the resampler's filter, which so sees what it would of the whole gap


class Span(NamedTuple):
    """Frames of one channel."""

    channel: int
    start: int
    end: int


@dataclass(frozen=True)
class CheckedBlock:
    samples: Floats
    """(channels, frames): a copy of the caller's, all finite."""
    sample_rate: int
    unusable: list[Span]
    """What was silent, missing or unreadable. Its samples are now 0."""
    skipped: int = 0
    """Frames from the middle of a long gap, which come after these and are not laid out."""


def check(blocks: Iterable[Block | Notice], health: Health, limits: Limits | None = None) -> Iterator[CheckedBlock]:
    """The same audio at its own rate. What is found, and any notices among the blocks, are recorded in `health`."""
    within_limits = _within_limits(blocks, health, limits or Limits())
    for (sample_rate, channels), alike in groupby(within_limits, lambda block: block.form):
        cell = max(sample_rate // _CELLS_PER_S, _LEAST_CELL_FRAMES)
        most_frames = max(cell, LARGEST_PIECE_SAMPLES // channels)
        for samples in _in_whole_cells(alike, cell, most_frames):
            if isinstance(samples, int):
                health.pass_gap(channels, samples / sample_rate)
                yield CheckedBlock(np.empty((channels, 0), np.float32), sample_rate, [], skipped=samples)
                continue
            edges = np.arange(max(1, samples.shape[1] // cell) + 1) * cell
            edges[-1] = samples.shape[1]
            usable = health.inspect(samples, edges, sample_rate)
            unusable = _unusable_spans(usable, edges)
            for span in unusable:
                samples[span.channel, span.start : span.end] = 0
            yield CheckedBlock(samples, sample_rate, unusable)


def _within_limits(blocks: Iterable[Block | Notice], health: Health, limits: Limits) -> Iterator[Block]:
    start_s = 0.0
    for block in blocks:
        if isinstance(block, Notice):
            health.reported.append(block)
        elif block.samples.size:
            limits.check(block, start_s)
            start_s += block.duration_s
            yield block


def _without_middles(blocks: Iterable[Block], cell: int) -> Iterator[Block | int]:
    """The middle of a long gap becomes a count of frames, in whole cells."""
    for block in blocks:
        edge = _GAP_EDGE_CELLS * cell
        middle = (block.samples.shape[1] - 2 * edge) // cell * cell
        if block.is_gap and middle > 0:
            yield Block(block.samples[:, :edge], block.sample_rate)
            yield middle
            yield Block(block.samples[:, edge + middle :], block.sample_rate)
        else:
            yield block


def _in_whole_cells(blocks: Iterable[Block], cell: int, most_frames: int) -> Iterator[Floats | int]:
    """Copies that hold whole cells. One cell is always held back, and at the end it takes in the frames left over."""
    held: list[Floats] = []
    for block in _without_middles(blocks, cell):
        if isinstance(block, int):
            yield block
            continue
        for start in range(0, block.samples.shape[1], most_frames):
            held.append(block.samples[:, start : start + most_frames])
            frames = sum(piece.shape[1] for piece in held)
            joined = np.empty((len(block.samples), frames), np.float32)
            np.concatenate(held, axis=1, out=joined)
            ready = max(0, frames // cell - 1) * cell
            held = [joined[:, ready:]]
            if ready:
                yield joined[:, :ready]
    yield held[0]


def _unusable_spans(usable: NDArray[np.bool_], edges: NDArray[np.int64]) -> list[Span]:
    """From (channels, cells), and the frames at which the cells meet."""
    spans = []
    for channel in np.flatnonzero(~usable.all(axis=1)).tolist():
        changes = np.diff(usable[channel], prepend=True, append=True)
        for start, end in edges[changes].reshape(-1, 2).tolist():
            spans.append(Span(channel, start, end))
    return spans
