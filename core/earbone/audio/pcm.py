"""Raw samples. Any bytes can be read as those, and the wrong ones sound like noise with nothing in it."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
import soundfile

from earbone.audio.blocks import Block, to_full_scale
from earbone.audio.containers import chunks_of
from earbone.audio.joined_stream import WAV_HEADER
from earbone.errors import FormatError

Encoding = Literal["s16le", "f32le"]

_DTYPES = {"s16le": "<i2", "f32le": "<f4"}
_WAV_SUBTYPES = {"s16le": "PCM_16", "f32le": "FLOAT"}
_OTHER_FILES = {
    rb"\x1aE\xdf\xa3": "WebM",
    rb"OggS": "Ogg",
    rb"fLaC": "FLAC",
    rb"ID3[\2-\4]\0": "MP3",
    rb"....ftyp": "MP4",
    rb"FORM....AIF": "AIFF",
}
_MOST_CHUNKS_OF_A_HEADER = 16
_FEWEST_FLOATS = 64
_FAINTEST = 1e-12


@dataclass(frozen=True)
class Pcm:
    """The form that the sender has stated."""

    sample_rate: int
    channels: int
    encoding: Encoding

    @property
    def frame_bytes(self) -> int:
        return self.channels * np.dtype(_DTYPES[self.encoding]).itemsize

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[Block]:
        """From interleaved samples, in chunks that may end anywhere. Any may begin with a WAV header that agrees."""
        chunks = iter(chunks)
        rest = b""
        is_checked = False
        for chunk in chunks:
            rest = self._after_wav_header(chunk, chunks) if WAV_HEADER.match(chunk) else rest + chunk
            if not is_checked and rest.strip(b"\0"):
                self._refuse_other_forms(rest)
                is_checked = True
            whole = len(rest) - len(rest) % self.frame_bytes
            samples = np.frombuffer(rest[:whole], _DTYPES[self.encoding]).reshape(-1, self.channels)
            rest = rest[whole:]
            yield Block(to_full_scale(samples).T, self.sample_rate)

    def _after_wav_header(self, head: bytes, chunks: Iterator[bytes]) -> bytes:
        following = islice(chunks, _MOST_CHUNKS_OF_A_HEADER)
        while (start := _start_of_audio(head)) is None:
            more = next(following, None)
            if more is None:
                raise self._refusal("has a WAV header that is damaged")
            head += more
        try:
            header = soundfile.info(io.BytesIO(head[:start] + bytes(self.frame_bytes)))
        except soundfile.LibsndfileError:
            raise self._refusal("has a WAV header that we cannot read") from None
        stated = self.sample_rate, self.channels, _WAV_SUBTYPES[self.encoding]
        if (header.samplerate, header.channels, header.subtype) != stated:
            found = f"{header.samplerate} Hz, {header.channels} channels, {header.subtype_info}"
            raise self._refusal(f"has a WAV header that says {found}")
        return head[start:]

    def _refuse_other_forms(self, start: bytes) -> None:
        for magic, name in _OTHER_FILES.items():
            if re.match(magic, start, re.DOTALL):
                raise self._refusal(f"is a file in the {name} format")
        if self.encoding == "s16le" and _are_floats(start):
            raise self._refusal("is 32-bit floats (f32le)")

    def _refusal(self, fault: str) -> FormatError:
        stated = f"{self.sample_rate} Hz, {self.channels} channels, {self.encoding}"
        return FormatError("unsupported_format", f"The audio {fault}. It should be raw samples as stated: {stated}.")


def _start_of_audio(head: bytes) -> int | None:
    return next((chunk.place for chunk in chunks_of(io.BytesIO(head)) if chunk.tag == b"data"), None)


def _are_floats(content: bytes) -> bool:
    """16-bit audio passes only if it is loud on both sides of zero, and yet never a little below it."""
    values = np.frombuffer(content, "<f4", len(content) // 4)
    if np.count_nonzero(values.view("<i4")) < _FEWEST_FLOATS or not np.isfinite(values).all():
        return False
    return bool(-2 < values.min() < -_FAINTEST and _FAINTEST < values.max() < 2)
