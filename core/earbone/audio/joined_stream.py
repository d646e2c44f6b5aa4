"""Tells apart the WAV files in a stream, since a header that was taken for audio would misalign all that follows."""

import re
from collections.abc import Callable

WAV_HEADER = re.compile(rb"RIFF....WAVE", re.DOTALL)
_START_OF_A_WAV_HEADER = re.compile(rb"(R|RI|RIF|RIFF.{0,7})\Z", re.DOTALL)
_WAV_HEADER_BYTES = 12


class JoinedStream:
    """A stream that cannot seek. It seems to end at each further WAV header, until `next_file` is called."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._held = b""
        self._is_at_start = True
        self._has_ended = False

    def next_file(self) -> bool:
        """Whether there is one."""
        self._is_at_start = bool(WAV_HEADER.match(self._held)) and not self._is_at_start
        return self._is_at_start

    def read(self, size: int) -> bytes:
        while not (ready := self._ready_bytes()) and not self._has_ended and not WAV_HEADER.match(self._held):
            more = self._read(size)
            self._has_ended = not more
            self._held += more
        content = self._held[: min(size, ready)]
        self._held = self._held[len(content) :]
        self._is_at_start &= not content
        return content

    def _ready_bytes(self) -> int:
        """Up to the next header, or to what may become one. Anything else that was held back would come late."""
        first = 1 if self._is_at_start else 0
        header = WAV_HEADER.search(self._held, first)
        if not header and not self._has_ended:
            header = _START_OF_A_WAV_HEADER.search(self._held, max(first, len(self._held) - _WAV_HEADER_BYTES))
        return header.start() if header else len(self._held)
