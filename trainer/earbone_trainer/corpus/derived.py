"""Clips whose audio is made from that of another, such as its voice alone or a noisy copy."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import BinaryIO

from earbone.parts import Floats
from earbone_trainer.cache import Cache, digest
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.cutting import survey
from earbone_trainer.corpus.decoded import cached_audio, write_footer, write_samples


def derived_clip(clip: Clip, how: str, make: Callable[[], Iterable[Floats]], cache: Cache) -> Clip | None:
    """`how` is a digest of all that `make` depends on, but the clip. None if what it makes holds no sound."""

    def write(file: BinaryIO) -> None:
        channels = 1
        frames = 0
        for piece in make():
            write_samples(file, piece)
            channels = len(piece)
            frames += piece.shape[1]
        write_footer(file, frames, channels, clip.audio.recorded_rate, notices=[])

    audio = cached_audio(digest(how, clip.digest), write, clip.sample_rate, cache)
    content, live_channels = survey(audio, 0, audio.frames)
    if not live_channels:
        return None
    return replace(clip, digest=content, audio=audio, live_channels=live_channels, first_frame=0, frames=audio.frames)
