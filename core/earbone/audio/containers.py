"""Checks what a header states against what the file holds, since decoders believe the header.

A recorder that lost power leaves a size that is too small. Files joined with `cat` each keep their own header.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO, NamedTuple

_MOST_CHUNKS = 1000
_LONGEST_PADDING = 4096
_UNKNOWN_SIZES = {0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, 0x7FFFF000, 2**63 - 1, 2**64 - 1}  # as written into a pipe


class _Layout(NamedTuple):
    """Of a format that is made of chunks, each of which begins with a tag and a size."""

    form: str
    magic: bytes
    first_chunk: int
    tag_bytes: int
    size: struct.Struct
    audio_tag: bytes = b"data"
    alignment: int = 2
    counted_header: int = 0
    """The bytes of its own header that a chunk's size includes."""

    @property
    def header_bytes(self) -> int:
        return self.tag_bytes + self.size.size

    def body_bytes(self, chunk: bytes) -> int:
        (stated,) = self.size.unpack_from(chunk.ljust(self.header_bytes, b"\0"), self.tag_bytes)
        return int(stated if stated in _UNKNOWN_SIZES else max(0, stated - self.counted_header))

    def could_be_chunk(self, chunk: bytes) -> bool:
        """A short tag is text. A long one is a GUID, which may be anything."""
        return all(32 <= letter < 127 for letter in chunk[:4]) or (self.tag_bytes > 4 and self.body_bytes(chunk) > 0)


_LAYOUTS = (
    _Layout("wav", rb"(RIFF|RF64|BW64)....WAVE", 12, 4, struct.Struct("<I")),
    _Layout("rifx", rb"RIFX....WAVE", 12, 4, struct.Struct(">I")),
    _Layout("aiff", rb"FORM....AIF[FC]", 12, 4, struct.Struct(">I"), audio_tag=b"SSND"),
    _Layout("w64", rb"riff\x2e\x91\xcf\x11", 40, 16, struct.Struct("<Q"), alignment=8, counted_header=24),
    _Layout("caf", rb"caff\0\x01", 8, 4, struct.Struct(">Q"), alignment=1),
)


class _Boxes(NamedTuple):
    """Of a format that is a run of boxes, of which only a file's first has the magic."""

    magic: bytes
    length: Callable[[bytes], int]
    """Of a box, from its header."""

    def begins(self, header: bytes) -> bool:
        return bool(re.match(self.magic, header, re.DOTALL))


def _mp4_length(header: bytes) -> int:
    stated, long_size = struct.unpack_from(">I4xQ", header)
    return int(long_size if stated == 1 else stated)


def _wma_length(header: bytes) -> int:
    return int.from_bytes(header[16:24], "little")


_BOXED = (_Boxes(rb"....ftyp", _mp4_length), _Boxes(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", _wma_length))


@dataclass(frozen=True)
class Part:
    """The bytes of a file that belong to one header."""

    start: int
    end: int
    form: str | None = None
    """If it is made of chunks."""
    lacking: int = 0
    """The bytes of audio that the header promises, less those that are there."""
    repairs: tuple[tuple[int, bytes], ...] = ()
    """Where the header has a size that is unknown or too small, and the true one."""


class Chunk(NamedTuple):
    tag: bytes
    place: int
    """Where its body begins."""
    size: int
    """Of its body, as the file states it."""


def chunks_of(file: BinaryIO) -> Iterator[Chunk]:
    """None unless it is WAV, W64, AIFF or CAF."""
    size = file.seek(0, io.SEEK_END)
    if layout := _layout_of(_read(file, 0, 16)):
        yield from _chunks(file, layout, 0, size)


def parts_of(file: BinaryIO) -> Iterator[Part]:
    size = file.seek(0, io.SEEK_END)
    start = 0
    while start < size:
        head = _read(file, start, 16)
        if layout := _layout_of(head):
            part = _chunked_part(file, layout, start, size)
        elif boxes := next((boxes for boxes in _BOXED if boxes.begins(head)), None):
            part = Part(start, _end_of_boxes(file, boxes, start, size))
        else:
            part = Part(start, size)
        yield part
        start = part.end


class PartReader:
    """A part as a file of its own, with its header repaired. It has no name, which decoders would take as a hint."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file = file
        self._part = part
        self._place = part.start

    def tell(self) -> int:
        return self._place - self._part.start

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        place = offset + {io.SEEK_CUR: self._place, io.SEEK_END: self._part.end}.get(whence, self._part.start)
        if not self._part.start <= place < 2**63:  # a damaged header can point anywhere
            return -1
        self._place = place
        return self.tell()

    def read(self, size: int = -1) -> bytes:
        left = max(0, self._part.end - self._place)
        content = _read(self._file, self._place, left if size < 0 else min(size, left)) if left else b""
        for place, true_size in self._part.repairs:
            offset = place - self._place
            if -len(true_size) < offset < len(content):
                patched = content[: max(0, offset)] + true_size[max(0, -offset) :] + content[offset + len(true_size) :]
                content = patched[: len(content)]
        self._place += len(content)
        return content


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    return file.read(count) if file.seek(place) == place else b""


def _layout_of(head: bytes) -> _Layout | None:
    return next((layout for layout in _LAYOUTS if re.match(layout.magic, head, re.DOTALL)), None)


def _chunks(file: BinaryIO, layout: _Layout, start: int, size: int) -> Iterator[Chunk]:
    place = start + layout.first_chunk
    long_size = None
    for _ in range(_MOST_CHUNKS):
        if place + layout.header_bytes > size:
            return
        header = _read(file, place, 24)
        chunk = Chunk(header[:4], place + layout.header_bytes, layout.body_bytes(header))
        if chunk.tag == b"ds64":
            long_size = int.from_bytes(header[16:], "little")
        elif chunk.tag == layout.audio_tag and long_size is not None:
            chunk = chunk._replace(size=long_size)
        yield chunk
        place = chunk.place + chunk.size
        padding = -chunk.size % layout.alignment
        if padding and place < size and not _read(file, place, 1).isalpha():  # some programs leave it out
            place += padding


def _chunked_part(file: BinaryIO, layout: _Layout, start: int, size: int) -> Part:
    rest = Part(start, size, layout.form)
    audio = next((chunk for chunk in _chunks(file, layout, start, size) if chunk.tag == layout.audio_tag), None)
    return _audio_part(file, layout, rest, audio) if audio else rest


def _audio_part(file: BinaryIO, layout: _Layout, rest: Part, audio: Chunk) -> Part:
    """`rest` runs to the end of the file."""
    _, place, stated = audio
    held = rest.end - place
    if stated in _UNKNOWN_SIZES and stated >= held:
        return _repaired(layout, rest, place)
    if stated >= held:
        return replace(rest, lacking=stated - held)
    if (end := _end_of_metadata(file, layout, place + stated, rest.end)) is not None:
        return replace(rest, end=end)
    return replace(_repaired(layout, rest, place), lacking=stated - held)


def _repaired(layout: _Layout, part: Part, audio_place: int) -> Part:
    """The audio's chunk runs to the part's end, and so does the chunk around all the others, where there is one."""
    has_outer_chunk = layout.first_chunk > layout.header_bytes
    bodies = [audio_place, part.start + layout.header_bytes] if has_outer_chunk else [audio_place]
    largest = 256**layout.size.size - 1
    repairs = []
    for body in bodies:
        true_size = min(part.end - body + layout.counted_header, largest)
        repairs.append((body - layout.size.size, layout.size.pack(true_size)))
    return replace(part, repairs=tuple(repairs))


def _end_of_metadata(file: BinaryIO, layout: _Layout, place: int, size: int) -> int | None:
    """Where chunks, a tag or padding give way to another file or to the end. None if more audio comes instead."""
    for _ in range(_MOST_CHUNKS):
        rest = _read(file, place, _LONGEST_PADDING)
        if len(rest) < 8 or (len(rest) < _LONGEST_PADDING and not any(rest)):
            return size
        zeros = len(rest) - len(rest.lstrip(b"\0"))
        if _layout_of(rest[zeros:]):
            return place + zeros
        padding = min(zeros, layout.alignment - 1)  # which some programs leave out
        chunk = rest[padding:]
        place += padding
        if chunk[:3] in (b"ID3", b"TAG"):
            return size
        place += layout.header_bytes + layout.body_bytes(chunk)
        if place > size + _LONGEST_PADDING or not layout.could_be_chunk(chunk):
            return None
    return size


def _end_of_boxes(file: BinaryIO, boxes: _Boxes, start: int, size: int) -> int:
    place = start
    for _ in range(_MOST_CHUNKS):
        header = _read(file, place, 24).ljust(24, b"\0")
        if place > start and boxes.begins(header):
            return place
        length = boxes.length(header)
        place += length
        if not length or place >= size:
            break
    return size
