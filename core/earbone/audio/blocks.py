"""Blocks of audio: what a file, an array and a live stream all become."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbone.errors import AudioError, LimitError
from earbone.parts import Floats
from earbone.result import Notice

BLOCK_SAMPLES = 2**17
"""Over all channels: large enough to hide Python's overhead, small enough to stay in cache."""
LARGEST_PIECE_SAMPLES = 2**21
"""Over all channels: a larger block is worked on in pieces."""

_LOWEST_SAMPLE_RATE = 200


def missing(channels: int, frames: int) -> Floats:
    """NaN that takes no memory."""
    return np.broadcast_to(np.float32(np.nan), (channels, frames))


def is_missing(samples: Floats) -> bool:
    """Whether `missing` made it, which is known with no look at its samples."""
    return not any(samples.strides) and samples.size > 1 and bool(np.isnan(samples.flat[0]))


@dataclass(frozen=True)
class Block:
    samples: Floats
    """(channels, frames), with full scale at 1. NaN marks what could not be read."""
    sample_rate: int
    is_gap: bool = False

    @classmethod
    def gap(cls, channels: int, frames: int, sample_rate: int) -> "Block":
        """Audio that was lost or skipped. It takes no memory."""
        return cls(missing(channels, frames), sample_rate, is_gap=True)

    def gap_of(self, duration_s: float) -> "Block":
        """A gap in this block's form."""
        return self.gap(len(self.samples), round(duration_s * self.sample_rate), self.sample_rate)

    @property
    def form(self) -> tuple[int, int]:
        """Its sample rate and its count of channels, either of which may change midway through a stream."""
        return self.sample_rate, len(self.samples)

    @property
    def duration_s(self) -> float:
        return int(self.samples.shape[1]) / self.sample_rate

    def between(self, start_s: float, end_s: float) -> Floats:
        """Its samples between these times, which count from its own start and may lie outside it."""
        first = max(0, round(start_s * self.sample_rate))
        last = max(0, round(end_s * self.sample_rate))
        return self.samples[:, first:last]


@dataclass(frozen=True)
class Limits:
    duration_s: float = math.inf
    channels: int = 64
    sample_rate: int = 2_000_000

    def check(self, block: Block, start_s: float) -> None:
        channels = len(block.samples)
        if block.sample_rate < _LOWEST_SAMPLE_RATE:
            cause = f"The sample rate is {block.sample_rate} Hz; the least is {_LOWEST_SAMPLE_RATE} Hz."
            raise AudioError("sample_rate_too_low", f"{cause} Check that it is stated in Hz.")
        if block.sample_rate > self.sample_rate:
            cause = f"The sample rate is {block.sample_rate} Hz; the limit is {self.sample_rate} Hz."
            raise LimitError("sample_rate_too_high", f"{cause} Resample the audio.")
        if channels > self.channels:
            cause = f"The audio has {channels} channels; the limit is {self.channels}."
            raise LimitError("too_many_channels", f"{cause} Send fewer at a time.")
        self.check_duration(start_s + block.duration_s)

    def check_duration(self, duration_s: float) -> None:
        if duration_s > self.duration_s:
            limit = f"{self.duration_s / 3600:g} hours" if self.duration_s >= 7200 else f"{self.duration_s:g} s"
            cause = f"The audio is longer than the limit of {limit}."
            raise LimitError("too_long", f"{cause} Split it, or score it with `earbone predict`.")


def joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Neighbours of one format as one block. A gap stays by itself, as it may be very long."""
    for ((rate, _), is_gap), alike in groupby(blocks, lambda block: (block.form, block.is_gap)):
        if is_gap:
            yield from alike
        else:
            yield Block(np.concatenate([block.samples for block in alike], axis=1), rate)


def join_pieces(pieces: Sequence[Floats]) -> Floats:
    """(channels, samples), one after another. A channel that begins midway is missing until then."""
    if len(pieces) == 1:
        return pieces[0]
    if all(map(is_missing, pieces)):
        return missing(len(pieces[-1]), sum(piece.shape[1] for piece in pieces))
    samples = np.empty((len(pieces[-1]), sum(piece.shape[1] for piece in pieces)), np.float32)
    start = 0
    for piece in pieces:
        place = samples[:, start : start + piece.shape[1]]
        place[: len(piece)] = piece
        place[len(piece) :] = np.nan
        start += piece.shape[1]
    return samples


def blocks_between(blocks: Iterable[Block | Notice], start_s: float, end_s: float) -> Iterator[Block | Notice]:
    """What lies between these times. Nothing after that is asked for."""
    from_s = 0.0
    for block in blocks:
        if isinstance(block, Notice):
            yield block
            continue
        samples = block.between(start_s - from_s, min(end_s - from_s, block.duration_s))
        yield Block(samples, block.sample_rate, block.is_gap)
        from_s += block.duration_s
        if from_s >= end_s:
            return


def to_full_scale(samples: NDArray[Any]) -> Floats:
    """Integer or float PCM as float32 with full scale at 1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):  # what overflows is reported as unreadable
            return samples.astype(np.float32, copy=False)
    scaled: Floats = np.multiply(samples, np.float32(2.0 ** (1 - 8 * samples.itemsize)), dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def blocks_of(samples: NDArray[Any], sample_rate: float) -> Iterator[Block]:
    """Samples with one axis, or with two of which the shorter is the channels."""
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        found = f"{samples.ndim} axes of {samples.dtype}"
        raise AudioError("invalid_samples", f"Samples must be real numbers on one or two axes, not {found}.")
    if sample_rate % 1:
        raise AudioError("invalid_samples", f"The sample rate must be a whole number of Hz, not {sample_rate}.")
    if not samples.size:
        return
    if samples.dtype.itemsize == 8 and samples.dtype.kind != "f":
        samples = samples.astype(np.float32)  # Python's own integers, which have no full scale
    samples = np.atleast_2d(samples)
    if samples.shape[0] > samples.shape[1]:
        samples = samples.T
    frames = max(1, BLOCK_SAMPLES // len(samples))
    for start in range(0, samples.shape[1], frames):
        yield Block(to_full_scale(samples[:, start : start + frames]), int(sample_rate))
