"""Clips: stretches of decoded audio, each with its encoded label."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbone.audio.blocks import BLOCK_SAMPLES, Block
from earbone.audio.identity import sampled_digest
from earbone.parts import Floats
from earbone.target import Target
from earbone_trainer.cache import digest
from earbone_trainer.corpus.decoded import Decoded
from earbone_trainer.corpus.labels import Encoded, class_members
from earbone_trainer.corpus.rows import Row


@dataclass(frozen=True, eq=False)
class Item:
    """What a prediction is made for, and judged by."""

    row: Row
    target: Encoded
    group: str

    @property
    def is_labelled(self) -> bool:
        return not all(map(math.isnan, self.target))


@dataclass(frozen=True, eq=False)
class Clip(Item):
    digest: str
    """Of its samples."""
    audio: Decoded
    live_channels: tuple[int, ...]
    first_frame: int
    frames: int
    is_hemmed_in: bool = False
    """Its label is not true of the audio beside it, so it is scored without that."""

    @property
    def sample_rate(self) -> int:
        return self.audio.sample_rate

    @property
    def duration_s(self) -> float:
        return self.frames / self.sample_rate

    @property
    def end_frame(self) -> int:
        return self.first_frame + self.frames

    @property
    def identity(self) -> tuple[str, Path, float]:
        """The same for two bundles that cut it at different sample rates."""
        return self.row.place, self.row.path, round(self.first_frame / self.sample_rate, 2)

    def read(self, start: int = 0, frames: int | None = None) -> Floats:
        """(channels, frames), and no further than its end."""
        left = self.frames - start
        return self.audio.read(self.first_frame + start, min(frames or left, left))

    def pieces(self) -> Iterator[Floats]:
        return (self.read(start, BLOCK_SAMPLES) for start in range(0, self.frames, BLOCK_SAMPLES))

    def blocks(self) -> Iterator[Block]:
        return (Block(piece, self.sample_rate) for piece in self.pieces())


def targets_of(clips: Sequence[Item]) -> Floats:
    """(clips, outputs)"""
    return np.array([clip.target for clip in clips], np.float32)


def by_class(clips: Sequence[Clip], target: Target) -> dict[str, list[Clip]]:
    """Empty for a value. Where classes may overlap, a clip can be under several."""
    members = class_members(targets_of(clips).reshape(-1, target.outputs), target)
    return {label: list(compress(clips, rows)) for label, rows in members.items()}


def fingerprint(clips: Sequence[Clip]) -> str:
    """Of everything about these clips that can influence a model."""
    return digest([(clip.digest, clip.target, clip.group) for clip in clips])


def short_digests(clips: Sequence[Clip]) -> NDArray[np.uint64]:
    return np.array([int(clip.digest[:16], 16) for clip in clips], np.uint64)


def recording_digests(paths: Iterable[Path]) -> NDArray[np.uint64]:
    """They tell which whole recordings a bundle has heard, with no need to decode them."""
    digests = []
    for path in paths:
        try:
            with path.open("rb") as file:
                digests.append(int(sampled_digest(file), 16))
        except OSError:  # it is reported when it is decoded
            digests.append(0)
    return np.array(digests, np.uint64)
