"""Clips: rows whose audio has been decoded, checked and put in the cache."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbone.audio.blocks import BLOCK_SAMPLES, Block
from earbone.errors import AudioError
from earbone.grid import SHORTEST_S
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats
from earbone.progress import progress, say
from earbone.target import Target
from earbone_trainer.cache import Cache, digest
from earbone_trainer.corpus.decoded import Decoded, decoded
from earbone_trainer.corpus.labels import encode_label
from earbone_trainer.corpus.rows import Row

_END_SLACK_S, _MARK_SLACK_S = 0.05, 0.5  # times are rounded
_LEAST_GAP_S, _GAP_CLIP_S = 0.5, 10
_FILES_OF_A_NOTICE = 5


@dataclass(frozen=True, eq=False)
class Clip:
    row: Row
    target: float
    """A class's index or a value; NaN if the label is withheld."""
    group: str
    digest: str
    """Of its samples."""
    audio: Decoded
    live_channels: tuple[int, ...]
    first_frame: int
    frames: int

    @property
    def sample_rate(self) -> int:
        return self.audio.sample_rate

    @property
    def duration_s(self) -> float:
        return self.frames / self.sample_rate

    def read(self, start: int = 0, frames: int | None = None) -> Floats:
        return self.audio.read(self.first_frame + start, min(frames or self.frames, self.frames - start))

    def pieces(self) -> Iterator[Floats]:
        return (self.read(start, BLOCK_SAMPLES) for start in range(0, self.frames, BLOCK_SAMPLES))

    def blocks(self) -> Iterator[Block]:
        return (Block(piece, self.sample_rate) for piece in self.pieces())


def load_clips(rows: Sequence[Row], target: Target, sample_rate: int, cache: Cache, problems: list[str]) -> list[Clip]:
    """A clip for each sound row, and a line in `problems` for each of the others."""
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.path].append(row)

    def load(path: Path) -> dict[Row, list[Clip] | str]:
        try:
            audio = decoded(path, sample_rate, cache)
        except AudioError as error:
            return {row: f"{row.place}: {path.name}: {error}" for row in by_file[path]}
        return {row: _clips_or_problem(row, audio, target) for row in by_file[path]}

    outcomes: dict[Row, list[Clip] | str] = {}
    for loaded in progress(ordered_map(load, by_file, usable_cores()), "Checking audio", len(by_file)):
        outcomes |= loaded
    in_order = [outcomes[row] for row in rows]
    problems += dict.fromkeys(outcome for outcome in in_order if isinstance(outcome, str))
    clips = [clip for outcome in in_order if not isinstance(outcome, str) for clip in outcome]
    _say_notices(clips)
    return clips


def _say_notices(clips: Sequence[Clip]) -> None:
    by_code = defaultdict(list)
    for path, audio in {clip.row.path: clip.audio for clip in clips}.items():
        for notice in audio.notices:
            by_code[notice.code].append(f"{path.name}: {notice.message}")
    for code, lines in by_code.items():
        more = [f"... and {len(lines) - _FILES_OF_A_NOTICE} more."] * (len(lines) > _FILES_OF_A_NOTICE)
        say("\n  ".join([f"Files that are used, with the notice '{code}':", *lines[:_FILES_OF_A_NOTICE], *more]))


def _clips_or_problem(row: Row, audio: Decoded, target: Target) -> list[Clip] | str:
    try:
        encoded = math.nan if row.label is None else encode_label(target, row.label)
    except ValueError as error:
        return f"{row.place}: {error}."
    rate = audio.sample_rate
    length_s, slack_s = audio.frames / rate, _MARK_SLACK_S if row.is_mark else _END_SLACK_S
    if max(row.start_s, row.end_s or 0) > length_s + slack_s and not row.is_gap:
        return f"{row.place}: its times go past the end of {row.path.name}, at {length_s:.2f} s."
    first, end = (round(min(time_s, length_s) * rate) for time_s in (row.start_s, row.end_s or length_s))

    clips, group = [], row.group or f"file {audio.path.name}"
    least, longest = (_LEAST_GAP_S * rate, _GAP_CLIP_S * rate) if row.is_gap else (int(SHORTEST_S * rate), audio.frames)
    for start in range(first, end, longest):
        frames = min(longest, end - start)
        content, usable = _survey(audio, start, frames)
        if live := tuple(np.flatnonzero(usable >= least).tolist()):
            clips.append(Clip(row, encoded, group, content, audio, live, start, frames))
    if clips or row.is_gap:
        return clips
    return f"{row.place}: this part of {row.path.name} holds less than {SHORTEST_S} s of sound."


def _survey(audio: Decoded, first: int, frames: int) -> tuple[str, NDArray[np.float64]]:
    """A stretch's digest, and each channel's samples of sound."""
    content, usable = hashlib.sha256(), np.zeros(audio.channels)
    for start in range(0, frames, BLOCK_SAMPLES):
        piece = audio.read(first + start, min(BLOCK_SAMPLES, frames - start))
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
