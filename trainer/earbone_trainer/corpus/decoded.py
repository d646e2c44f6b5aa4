"""A file's audio at a model's rate, kept in the cache so that any stretch of it can be read quickly."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import BaseModel

from earbone.audio.decode import decode
from earbone.audio.intake import Intake
from earbone.errors import AudioError
from earbone.grid import SHORTEST_S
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
    sample_rate: int
    frames: int
    channels: int
    recorded_rate: int
    notices: list[Notice]

    def read(self, start: int, frames: int) -> Floats:
        """(channels, frames), as the scorer would see them: NaN where there is no sound."""
        samples = np.fromfile(self.path, np.float32, self.channels * frames, offset=4 * self.channels * start)
        return samples.reshape(-1, self.channels).T


def decoded(path: Path, sample_rate: int, cache: Cache) -> Decoded:
    try:
        content = file_digest(path)
    except (OSError, ValueError) as error:  # ValueError is for a NUL in the name
        raise AudioError("unreadable_file", f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error
    cached = cache.file(digest("samples", content, sample_rate), lambda file: _write(path, sample_rate, file))
    with cached.open("rb") as file:
        file.seek(-_LENGTH_BYTES, 2)
        length = int.from_bytes(file.read())
        file.seek(-_LENGTH_BYTES - length, 2)
        return Decoded(cached, sample_rate, **dict(_Footer.model_validate_json(file.read(length))))


def _write(path: Path, sample_rate: int, file: BinaryIO, channels: int = 0) -> None:
    intake, frames = Intake(sample_rate), 0
    for piece in intake.conform(decode(path)):
        if len(piece) > (channels := channels or len(piece)):  # one begins midway, so start again with room for it
            file.truncate(file.seek(0))
            return _write(path, sample_rate, file, len(piece))
        file.write(np.pad(piece, ((0, channels - len(piece)), (0, 0)), constant_values=np.nan).T.tobytes())
        frames += piece.shape[1]
    health = intake.health
    if health.duration_s < SHORTEST_S or not health.live_channels:
        raise health.refusal()
    footer = _Footer(
        frames=frames, channels=channels, recorded_rate=health.summary().sample_rate, notices=health.notices(0)
    )
    text = footer.model_dump_json().encode()
    file.write(text + len(text).to_bytes(_LENGTH_BYTES))
    return None
