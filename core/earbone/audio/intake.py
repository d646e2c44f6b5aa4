"""Brings blocks of any size and sample rate to a model's rate, with NaN for whatever is not sound."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import soxr

from earbone.audio.blocks import Block, Limits
from earbone.audio.health import Health
from earbone.parts import Floats
from earbone.result import Notice

_MOST_BITE_SAMPLES = 2**21  # over all channels
_CELLS_PER_S = 50  # silence and damage are judged in cells, counted from the first sample
_LEAST_CELL_FRAMES = 16


class Intake:
    def __init__(self, sample_rate: int, limits: Limits | None = None) -> None:
        self.health = Health()
        self._sample_rate = sample_rate
        self._limits = limits or Limits()

    def conform(self, blocks: Iterable[Block | Notice]) -> Iterator[Floats]:
        """Pieces (channels, samples). The format may change midway; channels are then only added."""
        widest = 0
        for (rate, channels), alike in groupby(self._checked(blocks), lambda b: (b.sample_rate, len(b.samples))):
            widest = max(widest, channels)
            for piece in self._conform_alike(alike, rate, channels):
                if channels < widest:
                    piece = np.pad(piece, ((0, widest - channels), (0, 0)), constant_values=np.nan)
                yield piece

    def _checked(self, blocks: Iterable[Block | Notice]) -> Iterator[Block]:
        start_s = 0.0
        for block in blocks:
            if isinstance(block, Notice):
                self.health.reported.append(block)
            elif block.samples.size:
                self._limits.check(block, start_s)
                start_s += block.duration_s
                yield block

    def _conform_alike(self, blocks: Iterable[Block], rate: int, channels: int) -> Iterator[Floats]:
        cell = max(rate // _CELLS_PER_S, _LEAST_CELL_FRAMES)
        resampler = _Resampler(rate, self._sample_rate, channels)
        # Upsampling makes a block grow, so it gets smaller bites.
        bite = max(cell, _MOST_BITE_SAMPLES // channels * min(rate, self._sample_rate) // self._sample_rate)
        for samples, last in _in_whole_cells(blocks, cell, bite):
            edges = np.arange(max(1, samples.shape[1] // cell) + 1) * cell
            edges[-1] = samples.shape[1]
            usable = self.health.inspect(samples, edges, rate)
            for channel in np.flatnonzero(~usable.all(axis=1)).tolist():
                changes = np.diff(usable[channel], prepend=True, append=True)
                for start, end in edges[changes].reshape(-1, 2).tolist():
                    resampler.blank(channel, start, end)
                    samples[channel, start:end] = 0  # one NaN would spread through the resampler
            yield resampler.push(samples, last=last)


def _in_whole_cells(blocks: Iterable[Block], cell: int, bite: int) -> Iterator[tuple[Floats, bool]]:
    """Copies that hold whole cells, and whether each is the last, whose one cell takes the rest."""
    held: list[Floats] = []
    frames = 0
    for block in blocks:
        for start in range(0, block.samples.shape[1], bite):
            held.append(block.samples[:, start : start + bite])
            frames += held[-1].shape[1]
            joined = np.concatenate(held, axis=1, out=np.empty((len(held[0]), frames), np.float32))
            ready = max(0, frames // cell - 1) * cell
            held, frames = [joined[:, ready:]], frames - ready
            if ready:
                yield joined[:, :ready], False
    yield held[0], True


class _Resampler:
    """soxr on each channel, with stretches of the input blanked out of the output."""

    def __init__(self, rate_in: int, rate_out: int, channels: int) -> None:
        self._ratio = rate_out / rate_in
        wanted = channels if rate_in != rate_out else 0
        self._streams = [soxr.ResampleStream(rate_in, rate_out, 1) for _ in range(wanted)]
        self._frames_in = self._frames_out = 0
        self._blanks: list[tuple[int, int, int]] = []

    def blank(self, channel: int, start: int, end: int) -> None:
        """Mark frames of the next push. The output lags, so the mark may wait for a later one."""
        first, last = (round((self._frames_in + edge) * self._ratio) for edge in (start, end))
        self._blanks.append((channel, first, last))

    def push(self, samples: Floats, *, last: bool) -> Floats:
        self._frames_in += samples.shape[1]
        if self._streams:
            pairs = zip(self._streams, samples, strict=True)
            samples = np.stack([stream.resample_chunk(channel, last) for stream, channel in pairs])
        start, self._frames_out = self._frames_out, self._frames_out + samples.shape[1]
        for channel, first, end in self._blanks:
            samples[channel, max(0, first - start) : max(0, end - start)] = np.nan
        self._blanks = [blank for blank in self._blanks if blank[2] > self._frames_out]
        return samples
