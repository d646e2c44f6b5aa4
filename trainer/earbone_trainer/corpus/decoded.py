"""A file's audio at a model's rate, kept in the cache so that any stretch of it can be read quickly."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import BaseModel

from earbone.audio.check import check
from earbone.audio.decode import decode
from earbone.audio.health import Health
from earbone.audio.resample import resample
from earbone.errors import AudioError
from earbone.grid import SHORTEST_S, Grid
from earbone.parts import Floats
from earbone.result import Notice
from earbone_trainer.cache import Cache, digest, file_digest

_LENGTH_BYTES = 4


class _Footer(BaseModel):
    """It follows the interleaved float32 samples as JSON, and its length ends the file."""

    frames: int
    channels: int
    recorded_rate: int
    notices: list[Notice]


@dataclass(frozen=True)
class Decoded:
    path: Path
    """In the cache."""
    content_digest: str
    sample_rate: int
    frames: int
    channels: int
    recorded_rate: int
    notices: list[Notice]
    only_channel: int | None = None
    """The others then read as if they had no sound."""

    @property
    def duration_s(self) -> float:
        return self.frames / self.sample_rate

    def read(self, start: int, frames: int) -> Floats:
        """(channels, frames), as the scorer would see them: NaN where there is no sound."""
        samples = np.fromfile(self.path, np.float32, self.channels * frames, offset=4 * self.channels * start)
        samples = samples.reshape(-1, self.channels).T
        if self.only_channel is not None:
            samples[np.arange(self.channels) != self.only_channel] = np.nan
        return samples


def decoded(path: Path, grid: Grid, cache: Cache) -> Decoded:
    try:
        content = file_digest(path)
    except (OSError, ValueError) as error:  # ValueError is for a NUL in the name
        raise AudioError("unreadable_file", f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    key = digest("samples", content, grid.sample_rate, grid.decimate)
    return cached_audio(key, lambda file: _write(path, grid, file), grid.sample_rate, cache)


def cached_audio(key: str, write: Callable[[BinaryIO], None], sample_rate: int, cache: Cache) -> Decoded:
    """`write` gives the file its samples, and then its footer."""
    cached = cache.file(key, write)
    with cached.open("rb") as file:
        file.seek(-_LENGTH_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read())
        file.seek(-_LENGTH_BYTES - length, os.SEEK_END)
        footer = _Footer.model_validate_json(file.read(length))
    return Decoded(cached, key, sample_rate, **dict(footer))


def _write(path: Path, grid: Grid, file: BinaryIO, channels: int = 0) -> None:
    health = Health()
    frames = 0
    for piece in resample(check(decode(path), health), grid.sample_rate, decimate=grid.decimate):
        channels = channels or len(piece)
        if len(piece) > channels:  # one begins midway, so start again with room for it
            file.seek(0)
            file.truncate()
            _write(path, grid, file, len(piece))
            return
        padded = np.pad(piece, ((0, channels - len(piece)), (0, 0)), constant_values=np.nan)
        write_samples(file, padded)
        frames += piece.shape[1]
    if health.duration_s < SHORTEST_S or not health.live_channels:
        raise health.refusal()
    write_footer(file, frames, channels, health.summary().sample_rate, health.notices(band_hz=0))


def write_samples(file: BinaryIO, piece: Floats) -> None:
    file.write(piece.T.tobytes())


def write_footer(file: BinaryIO, frames: int, channels: int, recorded_rate: int, notices: list[Notice]) -> None:
    footer = _Footer(frames=frames, channels=channels, recorded_rate=recorded_rate, notices=notices)
    text = footer.model_dump_json().encode()
    file.write(text + len(text).to_bytes(_LENGTH_BYTES))
