"""Closes a stream of audio up to its voice, so that silence and noise around it cannot move a score."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from earbone.audio.blocks import is_missing, join_pieces
from earbone.audio.health import Speech
from earbone.parts import Doubles, Floats
from earbone.voice.finder import VoiceFinder
from earbone.voice.frames import FRAME, SAMPLE_RATE, Mask, into_frames, levels_db, runs
from earbone.voice.silero import SileroState

_TILE_SAMPLES = 1024 * FRAME  # about 33 s, counted from the first sample, so that block size has no effect
_NOISE_QUANTILE = 0.05  # the dips between syllables show the noise
_SILENCE_DB = -300


class _Tile(NamedTuple):
    start: int
    samples: Floats
    """(channels, samples)"""
    levels: Floats
    """(channels, frames)"""
    probabilities: Floats


class VoiceGate:
    """For one recording. A time is kept if any channel has voice there, and the other channels are then NaN."""

    def __init__(self, finder: VoiceFinder) -> None:
        self._finder = finder
        self._states = defaultdict[int, SileroState | None](lambda: None)
        self._kept_samples = 0
        self._kept_starts: list[int] = []
        self._source_starts: list[int] = []
        """Where each stretch that was kept starts, in what comes out and in the recording."""
        self._voice_power = 0.0
        self._voice_frames = 0
        self._frames_by_level = Counter[int]()

    def __call__(self, pieces: Iterable[Floats]) -> Iterator[Floats]:
        """From and to (channels, samples). A tile waits for the next, in which a pause may yet end."""
        held: list[_Tile] = []
        for start, samples in _tiles(pieces):
            held = [*held[-2:], self._listen(start, samples)]
            if len(held) > 1 and not is_missing(held[-2].samples):
                yield from self._voice_of(held[-2], held)
        if held:
            yield from self._voice_of(held[-1], held[-2:])

    def source_times(self, times_s: Doubles, edge: Literal["start", "end"]) -> Doubles:
        """From times in what came out. At a cut, a start lies after what was left out, and an end before it."""
        samples = np.minimum(times_s * SAMPLE_RATE, self._kept_samples).round()
        bisect = bisect_right if edge == "start" else bisect_left
        stretches = [bisect(self._kept_starts, sample) - 1 for sample in samples.tolist()]
        left_out = [self._source_starts[stretch] - self._kept_starts[stretch] for stretch in stretches]
        return np.asarray(((samples + left_out) / SAMPLE_RATE).round(3))

    def speech(self) -> Speech:
        return Speech(seconds=self._kept_samples / SAMPLE_RATE, snr_db=self._snr_db())

    def _listen(self, start: int, samples: Floats) -> _Tile:
        if is_missing(samples):
            shape = (len(samples), -(-samples.shape[1] // FRAME))
            return _Tile(start, samples, np.full(shape, _SILENCE_DB, np.float32), np.zeros(shape, np.float32))
        frames = into_frames(samples)
        levels = levels_db(frames)
        probabilities = np.zeros_like(levels)
        for channel in np.flatnonzero(levels.max(axis=1) > _SILENCE_DB).tolist():
            state = self._states[channel]
            probabilities[channel], self._states[channel] = self._finder.probabilities(
                frames[channel], levels[channel], state
            )
        probabilities[levels <= _SILENCE_DB] = 0
        return _Tile(start, samples, levels, probabilities)

    def _voice_of(self, tile: _Tile, around: list[_Tile]) -> Iterator[Floats]:
        levels = join_pieces([other.levels for other in around])
        voiced = self._finder.voiced(join_pieces([other.probabilities for other in around]), levels)
        kept = self._finder.kept(voiced)
        channels, frames = tile.levels.shape
        first = (tile.start - around[0].start) // FRAME
        own = np.s_[:channels, first : first + frames]
        self._measure(tile.levels, voiced[own], kept[own])

        for start, end in runs(np.asarray(kept[own].any(axis=0))):
            samples = tile.samples[:, start * FRAME : end * FRAME]
            is_kept = np.repeat(kept[own][:, start:end], FRAME, axis=1)[:, : samples.shape[1]]
            self._kept_starts.append(self._kept_samples)
            self._source_starts.append(tile.start + start * FRAME)
            self._kept_samples += samples.shape[1]
            yield np.where(is_kept, samples, np.float32(np.nan))

    def _measure(self, levels: Floats, voiced: Mask, kept: Mask) -> None:
        self._voice_power += float(np.sum(10 ** (levels[voiced].astype(np.float64) / 10)))
        self._voice_frames += int(voiced.sum())
        self._frames_by_level.update(levels[kept].round().astype(int).tolist())

    def _snr_db(self) -> float | None:
        """A held sound has no dips, so a finder that keeps such sounds cannot tell."""
        if self._finder.learned or not self._voice_frames:
            return None
        levels, counts = zip(*self._frames_by_level.items(), strict=True)
        noise_db = np.quantile(levels, _NOISE_QUANTILE, weights=counts, method="inverted_cdf")
        return float(10 * np.log10(self._voice_power / self._voice_frames) - noise_db)


def _tiles(pieces: Iterable[Floats]) -> Iterator[tuple[int, Floats]]:
    """Each tile's first sample, and its samples."""
    held: list[Floats] = []
    held_samples = 0
    start = 0
    for piece in pieces:
        held.append(piece)
        held_samples += piece.shape[1]
        while held_samples >= _TILE_SAMPLES:
            samples = join_pieces(held)
            yield start, samples[:, :_TILE_SAMPLES]
            held = [samples[:, _TILE_SAMPLES:]]
            held_samples -= _TILE_SAMPLES
            start += _TILE_SAMPLES
    if held_samples:
        yield start, join_pieces(held)
