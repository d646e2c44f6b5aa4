"""Clips: rows whose audio has been decoded, checked and put in the cache."""

import hashlib
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from earbone.audio.blocks import BLOCK_SAMPLES, Block
from earbone.audio.decode import decode
from earbone.audio.intake import Intake
from earbone.errors import AudioError
from earbone.grid import SHORTEST_S
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats
from earbone.progress import progress
from earbone.target import Target
from earbone_trainer.cache import Cache, digest, file_digest
from earbone_trainer.corpus.labels import encode_label
from earbone_trainer.corpus.rows import Row

_HEADER = struct.Struct("<II")  # a cached file's channels and recorded rate; interleaved float32 follows
_END_SLACK_S, _MARK_SLACK_S = 0.05, 0.5  # times are rounded
_LEAST_GAP_S, _GAP_CLIP_S = 0.5, 10


@dataclass(frozen=True, eq=False)
class Clip:
    row: Row
    target: float
    """A class's index or a value; NaN if the label is withheld."""
    group: str
    digest: str
    """Of its samples."""
    sample_rate: int
    recorded_rate: int
    channels: int
    live_channels: tuple[int, ...]
    first_frame: int
    frames: int
    cached: Path

    @property
    def duration_s(self) -> float:
        return self.frames / self.sample_rate

    def read(self, start: int = 0, frames: int | None = None) -> Floats:
        """(channels, frames), as the scorer would see them: NaN where there is no sound."""
        count = self.frames - start if frames is None else min(frames, self.frames - start)
        return _read(self.cached, self.channels, self.first_frame + start, count)

    def pieces(self) -> Iterator[Floats]:
        return (self.read(start, BLOCK_SAMPLES) for start in range(0, self.frames, BLOCK_SAMPLES))

    def blocks(self) -> Iterator[Block]:
        return (Block(piece, self.sample_rate) for piece in self.pieces())


def _read(cached: Path, channels: int, start: int, frames: int) -> Floats:
    offset = _HEADER.size + 4 * channels * start
    return np.fromfile(cached, np.float32, channels * frames, offset=offset).reshape(-1, channels).T


def load_clips(rows: Sequence[Row], target: Target, sample_rate: int, cache: Cache, problems: list[str]) -> list[Clip]:
    """A clip for each sound row, and a line in `problems` for each of the others."""
    by_file: dict[Path, list[Row]] = {}
    for row in rows:
        by_file.setdefault(row.path, []).append(row)

    def load(path: Path) -> dict[Row, list[Clip] | str]:
        try:
            cached = _decoded(path, sample_rate, cache)
        except AudioError as error:
            return {row: f"{row.place}: {path.name}: {error}" for row in by_file[path]}
        return {row: _clips_or_problem(row, cached, target, sample_rate) for row in by_file[path]}

    outcomes: dict[Row, list[Clip] | str] = {}
    for loaded in progress(ordered_map(load, by_file, usable_cores()), "Checking audio", len(by_file)):
        outcomes |= loaded
    in_order = [outcomes[row] for row in rows]
    problems += dict.fromkeys(outcome for outcome in in_order if isinstance(outcome, str))
    return [clip for outcome in in_order if not isinstance(outcome, str) for clip in outcome]


def _decoded(path: Path, sample_rate: int, cache: Cache) -> Path:
    def write(file: BinaryIO) -> None:
        intake, channels = Intake(sample_rate), 0
        for piece in intake.conform(decode(path)):
            if not channels:
                channels = len(piece)
                file.write(_HEADER.pack(channels, intake.health.summary().sample_rate))
            if len(piece) != channels:
                raise AudioError("channels_change", "Its channel count grows midway. Split it there.")
            file.write(piece.T.tobytes())
        if intake.health.duration_s < SHORTEST_S or not intake.health.summary().analysed_s:
            raise intake.health.refusal()

    try:
        content = file_digest(path)
    except (OSError, ValueError) as error:  # ValueError is for a NUL in the name
        raise AudioError("unreadable_file", f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    return cache.file(digest("decoded", content, sample_rate), write)


def _clips_or_problem(row: Row, cached: Path, target: Target, sample_rate: int) -> list[Clip] | str:
    try:
        encoded = math.nan if row.label is None else encode_label(target, row.label)
    except ValueError as error:
        return f"{row.place}: {error}."
    with cached.open("rb") as file:
        channels, recorded_rate = _HEADER.unpack(file.read(_HEADER.size))
    length = (cached.stat().st_size - _HEADER.size) // (4 * channels)
    length_s, slack_s = length / sample_rate, _MARK_SLACK_S if row.is_mark else _END_SLACK_S
    if max(row.start_s, row.end_s or 0) > length_s + slack_s and not row.is_gap:
        return f"{row.place}: its times go past the end of {row.path.name}, at {length_s:.2f} s."
    first, end = (round(min(time_s, length_s) * sample_rate) for time_s in (row.start_s, row.end_s or length_s))

    clips, longest = [], _GAP_CLIP_S * sample_rate if row.is_gap else length
    least = int((_LEAST_GAP_S if row.is_gap else SHORTEST_S) * sample_rate)
    for start in range(first, end, longest):
        frames = min(longest, end - start)
        content, usable = _survey(cached, channels, start, frames)
        if live := tuple(np.flatnonzero(usable >= least).tolist()):
            group = row.group or f"file {cached.name}"
            clips.append(
                Clip(row, encoded, group, content, sample_rate, recorded_rate, channels, live, start, frames, cached)
            )
    if clips or row.is_gap:
        return clips
    return f"{row.place}: this part of {row.path.name} holds less than {SHORTEST_S} s of sound."


def _survey(cached: Path, channels: int, first: int, frames: int) -> tuple[str, NDArray[np.float64]]:
    """A stretch's digest, and each channel's samples of sound."""
    content, usable = hashlib.sha256(), np.zeros(channels)
    for start in range(0, frames, BLOCK_SAMPLES):
        piece = _read(cached, channels, first + start, min(BLOCK_SAMPLES, frames - start))
        content.update(piece.T.data)
        usable += np.isfinite(piece).sum(axis=1)
    return content.hexdigest()[:32], usable


def targets_of(clips: Sequence[Clip]) -> Floats:
    return np.array([clip.target for clip in clips], np.float32)


def fingerprint(clips: Sequence[Clip]) -> str:
    """Of everything about these clips that can influence a model."""
    return digest([(clip.digest, clip.target, clip.group) for clip in clips])


def short_digests(clips: Sequence[Clip]) -> NDArray[np.uint64]:
    return np.array([int(clip.digest[:16], 16) for clip in clips], np.uint64)
