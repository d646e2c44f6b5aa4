"""Cuts an item's sound out of its recording."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soundfile

from earbone.audio.blocks import Block
from earbone.audio.check import check
from earbone.audio.decode import decode
from earbone.audio.health import Health
from earbone.audio.resample import resample
from earbone.errors import AudioError
from earbone.model import Embedder
from earbone.parts import Context
from earbone.result import Notice
from earbone_service.archive import opened
from earbone_service.pages.spectrogram import Spectrogram, SpectrogramImage
from earbone_service.storage.reviews import Item

_LEAST_AROUND = Context(2, 2)


@dataclass(frozen=True)
class Excerpt:
    """One channel at the model's rate, with all the audio around it that its scores depend on."""

    start_s: float
    flac: bytes
    spectrogram: SpectrogramImage


def excerpt_of(item: Item, embedder: Embedder) -> Excerpt:
    around = Context.widest([_LEAST_AROUND, embedder.context or _LEAST_AROUND])
    rate = embedder.grid.sample_rate
    start_s = max(0, item.start_s - around.before_s)
    with opened(item.path) as source:
        blocks = _between(decode(source, skip_s=start_s), start_s, item.end_s + around.after_s, item.channel)
        pieces = list(resample(check(blocks, Health()), rate))
    samples = np.concatenate([np.empty((1, 0), np.float32), *pieces], axis=1)
    if start_s + samples.shape[1] / rate < item.end_s - 0.05 or np.isnan(samples).all():
        raise AudioError("changed_file", f"{item.path} has changed since it was scanned. Scan it again.")
    samples *= 0.7 / np.nanmax(np.abs(samples))
    spectrogram = Spectrogram(rate)
    spectrogram.add(samples)
    flac = io.BytesIO()
    soundfile.write(flac, np.nan_to_num(samples[0]), rate, "PCM_24", format="FLAC")
    return Excerpt(start_s, flac.getvalue(), spectrogram.image())


def _between(blocks: Iterable[Block | Notice], start_s: float, end_s: float, channel: int) -> Iterator[Block]:
    from_s = 0.0
    for block in blocks:
        if isinstance(block, Block):
            part = block.between(start_s - from_s, end_s - from_s)
            yield Block(part[[channel - 1]] if channel <= len(part) else part[:1] * np.nan, block.sample_rate)
            from_s += block.duration_s
            if from_s >= end_s:
                return
