"""Decoded audio that is held while a page shows it, so that the page plays and draws what was scored."""

import secrets
import struct
import tempfile
import threading
import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from earbone.audio.blocks import is_missing
from earbone.errors import NotFoundError
from earbone.parts import Floats

_LEASE_S = 90  # a hidden tab may renew it only once a minute
_MOST_HELD = 32
_WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_MOST_WAV_BYTES = 2**32 - 64
_FRAMES_AT_ONCE = 2**18


class _Piece(NamedTuple):
    first: int
    frames: int
    channels: int
    place: int
    """In the file, where its channels lie one after another."""


class HeldAudio:
    """At the model's rate, in a nameless file that goes when this does."""

    def __init__(self, sample_rate: int, most_bytes: int) -> None:
        self.sample_rate = sample_rate
        self.frames = 0
        self.size = 0
        self.is_whole = True
        self._most_bytes = most_bytes
        self._file = tempfile.SpooledTemporaryFile(2**20, buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._pieces: list[_Piece] = []
        self._peaks: dict[int, float] = {}

    def __del__(self) -> None:
        self._file.close()

    def add(self, samples: Floats) -> None:
        """What there is no room for is left out, and scoring goes on."""
        first = self.frames
        self.frames += samples.shape[1]
        if is_missing(samples):
            return
        peaks = np.fmax.reduce(np.abs(samples), axis=1, initial=0)
        if not peaks.any() or not self.is_whole:
            return
        written = 0
        if self.size + samples.nbytes <= self._most_bytes:
            with suppress(OSError):
                written = self._file.write(samples.tobytes())
        self.is_whole = written == samples.nbytes
        if self.is_whole:
            self._pieces.append(_Piece(first, samples.shape[1], len(samples), self.size))
            self.size += written
            self._peaks |= {
                channel: max(peak, self._peaks.get(channel, 0)) for channel, peak in enumerate(peaks.tolist())
            }

    def pieces(self, channel: int, first: int, end: int) -> Iterator[Floats]:
        """Of one channel, counted from 0. NaN where it has no sound."""
        for start in range(first, end, _FRAMES_AT_ONCE):
            samples = np.full(min(_FRAMES_AT_ONCE, end - start), np.nan, np.float32)
            index = max(0, bisect_right(self._pieces, start, key=lambda piece: piece.first) - 1)
            for piece in map(self._pieces.__getitem__, range(index, len(self._pieces))):
                if piece.first >= start + len(samples):
                    break
                wanted = range(max(start, piece.first), min(start + len(samples), piece.first + piece.frames))
                if wanted and channel < piece.channels:
                    with self._lock:
                        self._file.seek(piece.place + 4 * (channel * piece.frames + wanted.start - piece.first))
                        content = self._file.read(4 * len(wanted))
                    samples[wanted.start - start : wanted.stop - start] = np.frombuffer(content, np.float32)
            yield samples

    @property
    def wav_size(self) -> int:
        return _WAV_HEADER.size + min(2 * self.frames, _MOST_WAV_BYTES)

    def wav(self, channel: int, start: int, stop: int) -> Iterator[bytes]:
        """These bytes of the channel as a 16-bit WAV file, in which a browser can seek exactly."""
        size = self.wav_size - _WAV_HEADER.size
        rate = self.sample_rate
        yield _WAV_HEADER.pack(b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", size)[
            start:stop
        ]
        start, stop = (max(0, place - _WAV_HEADER.size) for place in (start, stop))
        gain = 0.9 * 2**15 / (self._peaks.get(channel) or 1)
        place = start - start % 2
        for samples in self.pieces(channel, start // 2, (stop + 1) // 2):
            content = np.rint(np.nan_to_num(samples) * gain).astype("<i2").tobytes()
            yield content[max(0, start - place) : stop - place]
            place += len(content)


class Leases:
    """A page renews its own while it is open. The oldest make room for new ones."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._held: dict[str, tuple[HeldAudio, float]] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._sweep, daemon=True).start()

    def add(self, audio: HeldAudio) -> str:
        """Its id, which cannot be guessed."""
        lease = secrets.token_urlsafe(16)
        with self._lock:
            self._held[lease] = audio, time.monotonic()
            while len(self._held) > _MOST_HELD or sum(own.size for own, _ in self._held.values()) > self._most_bytes:
                del self._held[next(iter(self._held))]
        return lease

    def renewed(self, lease: str) -> HeldAudio:
        with self._lock:
            if lease not in self._held:
                raise NotFoundError("not_held", "The service no longer holds this recording. Score it again.")
            audio, _ = self._held.pop(lease)
            self._held[lease] = audio, time.monotonic()
        return audio

    def end(self, lease: str) -> None:
        with self._lock:
            self._held.pop(lease, None)

    def _sweep(self) -> None:
        while True:
            time.sleep(_LEASE_S / 10)
            with self._lock:
                self._held = {lease: own for lease, own in self._held.items() if time.monotonic() - own[1] < _LEASE_S}
