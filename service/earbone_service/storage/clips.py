"""A watched site's audio around its events. Each clip is named by its start, and is at the model's rate."""

import io
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile

from earbone.audio.blocks import Block, join_pieces
from earbone.errors import AudioError
from earbone_service.storage.files import replacing

LONGEST_STORED_CLIP_S = 30

_NAME = "%Y%m%dT%H%M%S.%fZ"


def time_name(timestamp: float) -> str:
    """Such names sort as their times do."""
    return datetime.fromtimestamp(timestamp, UTC).strftime(_NAME)


def time_in(name: str) -> float:
    return datetime.strptime(name.partition("Z")[0] + "Z", _NAME).replace(tzinfo=UTC).timestamp()


def write_clip(path: Path, clip: Block) -> None:
    """Whole or not at all."""
    content = io.BytesIO()
    soundfile.write(content, np.nan_to_num(clip.samples).T, clip.sample_rate, "FLOAT", format="WAV")
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


class ClipStore:
    def __init__(self, site_folder: Path) -> None:
        self._folder = site_folder / "clips"
        self._sizes: OrderedDict[Path, int] | None = None

    def put(self, start: float, clip: Block, most_bytes: float) -> Path:
        """The oldest clips make room for it."""
        if self._sizes is None:
            self._folder.mkdir(exist_ok=True)
            for draft in self._folder.glob(".*"):
                draft.unlink()
            self._sizes = OrderedDict((path, path.stat().st_size) for path in self._paths())
        path = self._folder / f"{time_name(start)}.wav"
        self._sizes.pop(path, None)
        excess = sum(self._sizes.values()) + clip.samples.nbytes + 2**8 - most_bytes
        while excess > 0 and self._sizes:
            oldest, size = self._sizes.popitem(last=False)
            oldest.unlink(missing_ok=True)
            excess -= size
        write_clip(path, clip)
        self._sizes[path] = path.stat().st_size
        return path

    def between(self, start: float, end: float, sample_rate: int) -> Iterator[Block]:
        """What no clip holds is missing."""
        samples = np.full((1, round((end - start) * sample_rate)), np.nan, np.float32)
        for path in self._paths():
            if time_name(start - LONGEST_STORED_CLIP_S) <= path.name < time_name(end):
                with suppress(soundfile.LibsndfileError):  # it has just made room
                    clip = soundfile.read(path, dtype="float32", always_2d=True)[0].T
                    if len(clip) > len(samples):
                        samples = join_pieces([samples, clip[:, :0]])
                    first = round((time_in(path.name) - start) * sample_rate)
                    part = clip[:, max(0, -first) :][:, : samples.shape[1] - max(0, first)]
                    samples[: len(part), max(0, first) :][:, : part.shape[1]] = part
        if np.isnan(samples).all():
            raise AudioError("no_clip", "Its audio is not there. The oldest clips are deleted to make room.")
        yield Block(samples, sample_rate)

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*Z.wav"))
