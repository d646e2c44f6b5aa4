"""Cuts an item's sound out of its recording."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile

from earbone.audio.blocks import Block
from earbone.audio.check import check
from earbone.audio.health import Health
from earbone.audio.resample import resample
from earbone.errors import AudioError
from earbone.model import Embedder
from earbone.parts import Context, Floats
from earbone.predictor import Predictor
from earbone.result import Notice
from earbone_service.archive.audio import audio_of, audio_running_on
from earbone_service.archive.headers import read_header
from earbone_service.archive.playlists import is_playlist
from earbone_service.pages.spectrogram import Spectrogram, SpectrogramImage
from earbone_service.results.scan_result import ScanResult
from earbone_service.storage.clips import ClipStore
from earbone_service.storage.reviews import Item

_LEAST_AROUND = Context(2, 2)
_SCORE_SLACK = 0.25


@dataclass(frozen=True)
class Excerpt:
    """One channel at the model's rate, with all the audio around it that its scores depend on."""

    start_s: float
    """In the item's file. It is negative if it begins in the file before."""
    flac: bytes
    spectrogram: SpectrogramImage


def context_of(embedder: Embedder) -> Context:
    return Context.widest([_LEAST_AROUND, embedder.context or _LEAST_AROUND])


def excerpt_of(item: Item, result: ScanResult) -> Excerpt:
    around = context_of(result.manifest.model.embedder)
    rate = result.grid.sample_rate
    file = result.survey.files.get(item.path)
    if file is None:
        raise AudioError("changed_file", f"{item.path} has gone from the scan.")
    earlier = result.survey.files[file.preceding] if file.preceding else None
    start_s = max(-earlier.duration_s if earlier else 0, item.start_s - around.before_s)
    end_s = item.end_s + around.after_s
    blocks: Iterable[Block | Notice]
    if result.is_live:
        blocks = ClipStore(result.folder).between(file.time_of(start_s), file.time_of(end_s), rate)
    else:
        blocks = audio_running_on(item.path, file.following, max(0, start_s), end_s)
        if earlier and start_s < 0:
            blocks = chain(audio_of(earlier.path, earlier.duration_s + start_s), blocks)
    checked = check(_one_channel(blocks, item.channel), Health())
    pieces = list(resample(checked, rate, decimate=result.grid.decimate))
    samples = np.concatenate([np.empty((1, 0), np.float32), *pieces], axis=1)
    is_whole = start_s + samples.shape[1] / rate >= item.end_s - 1 and not np.isnan(samples).all()
    if not is_whole or _is_other_audio(item, samples, result):
        raise AudioError("changed_file", f"{item.path} has changed since it was scanned. Scan it again.")
    samples *= 0.7 / np.nanmax(np.abs(samples))
    flac = io.BytesIO()
    soundfile.write(flac, np.nan_to_num(samples[0]), rate, "PCM_24", format="FLAC")
    return Excerpt(start_s, flac.getvalue(), _image(samples, rate))


def stored_excerpt(path: Path, start_s: float) -> Excerpt:
    flac = path.read_bytes()
    samples, rate = soundfile.read(io.BytesIO(flac), dtype="float32")
    return Excerpt(start_s, flac, _image(samples[None], rate))


def _image(samples: Floats, rate: int) -> SpectrogramImage:
    spectrogram = Spectrogram(rate)
    spectrogram.add(samples)
    return spectrogram.image()


def _is_other_audio(item: Item, samples: Floats, result: ScanResult) -> bool:
    """With no digest to go by, an event must still score about as it did. A playlist may have grown."""
    if item.digest and not is_playlist(item.path):
        return read_header(item.path).digest != item.digest
    if not item.flagged or result.is_live or result.manifest.model.embedder.channels > 1:
        return False
    scored = Predictor(result.manifest).predict(samples, result.grid.sample_rate)
    score = scored.probabilities[item.reviewed_class] if scored.probabilities else scored.score
    return score < item.score - _SCORE_SLACK


def _one_channel(blocks: Iterable[Block | Notice], channel: int) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Notice):
            continue
        if channel <= len(block.samples):
            yield Block(block.samples[channel - 1 : channel], block.sample_rate)
        else:
            yield Block.gap(1, block.samples.shape[1], block.sample_rate)
