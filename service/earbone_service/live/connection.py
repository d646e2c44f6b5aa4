"""Unbroken audio from a source, and what the source says of it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel

from earbone.audio.blocks import Block
from earbone.audio.ffmpeg import decode_stream
from earbone.result import Notice
from earbone_service.live.web import FetchError


class Position(BaseModel, frozen=True):
    """A segment of an HLS stream, from which listening can go on."""

    folder: int | None = None
    """Of an Orcasound node."""
    number: int
    timestamp: float


class Mark(NamedTuple):
    offset_s: float
    """Into the connection."""
    position: Position


@dataclass
class Connection:
    blocks: Iterator[Block | Notice] = field(default_factory=lambda: iter(()))
    marks: deque[Mark] = field(default_factory=lambda: deque(maxlen=200))
    decoded_s: float = 0
    is_last: bool = False
    """Set when the source has come to its proper end."""
    is_empty: bool = False
    """The source had nothing left, which is no fault of its format."""
    failure: str | None = None
    is_retrying: bool = False
    """The audio is held up, and may yet go on with nothing lost."""

    def decode(self, chunks: Iterator[bytes]) -> "Connection":
        """FFmpeg pulls the chunks. A failure among them ends its input, so that it gives up what it holds."""
        rest = memoryview(b"")

        def read(size: int) -> bytes:
            nonlocal rest
            try:
                rest = rest or memoryview(next(filter(None, chunks), b""))
            except (FetchError, OSError, ValueError) as error:
                self.failure = str(error)
            taken, rest = bytes(rest[:size]), rest[size:]
            return taken

        self.blocks = decode_stream(read)
        return self


Source = Callable[[], Connection]
