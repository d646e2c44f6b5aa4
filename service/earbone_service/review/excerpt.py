"""Cuts an item's sound out of its recording."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soundfile

from earbone.audio.blocks import Block, blocks_between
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
        blocks = blocks_between(decode(source, skip_s=start_s), start_s, item.end_s + around.after_s)
        pieces = list(resample(check(_one_channel(blocks, item.channel), Health()), rate))
    samples = np.concatenate([np.empty((1, 0), np.float32), *pieces], axis=1)
    if start_s + samples.shape[1] / rate < item.end_s - 0.05 or np.isnan(samples).all():
        raise AudioError("changed_file", f"{item.path} has changed since it was scanned. Scan it again.")
    samples *= 0.7 / np.nanmax(np.abs(samples))
    spectrogram = Spectrogram(rate)
    spectrogram.add(samples)
    flac = io.BytesIO()
    soundfile.write(flac, np.nan_to_num(samples[0]), rate, "PCM_24", format="FLAC")
    return Excerpt(start_s, flac.getvalue(), spectrogram.image())


def _one_channel(blocks: Iterable[Block | Notice], channel: int) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Notice):
            continue
        if channel <= len(block.samples):
            yield Block(block.samples[channel - 1 : channel], block.sample_rate)
        else:
            yield Block.gap(1, block.samples.shape[1], block.sample_rate)
