"""What a recording says of its own time, apart from its name."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import islice
from typing import BinaryIO

from pydantic import BaseModel

from earbone.audio.containers import chunks_of
from earbone.audio.identity import sampled_digest
from earbone_service.archive.playlists import is_playlist, stated_starts
from earbone_service.archive.stores import SMALL_READS, opened

TRIGGERED = "it is a triggered recording, which leaves out quiet time: expand it with the AudioMoth app"
UNREAD_HARP = "it is a HARP file whose table of times cannot be read"

_METADATA_TAGS = (b"fmt ", b"harp", b"LIST", b"guan", b"bext")
_MOST_CHUNKS = 100
_LONGEST_CHUNK = 2**22
_HARP_HEAD = struct.Struct("<36xH18x")  # the count of stretches
_HARP_STRETCH = struct.Struct("<6BHI8xI8x")  # its time, where its bytes start, and its sample rate
_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)")
_GUANO = re.compile(r"^Timestamp:\s*(\S.*\S)", re.MULTILINE)


class Header(BaseModel):
    digest: str = ""
    """Tells that a file at another path is the same one."""
    starts: list[tuple[float, datetime]] = []
    """Seconds into the audio, and their time. It has no zone if the recorder stated none."""
    overrules_name: bool = False
    objection: str | None = None
    """Why no clock time would be right."""
    unscored_s: float = 0
    """The length of a file that had nothing to analyse."""


def read_header(path: str) -> Header:
    with opened(path, SMALL_READS) as file:
        digest = sampled_digest(file)
        if is_playlist(path):
            return Header(digest=digest, starts=stated_starts(path), overrules_name=True)
        chunks = _metadata(file)
    if b"harp" in chunks:
        starts = _harp_starts(chunks[b"harp"], chunks.get(b"fmt ", b""))
        return Header(digest=digest, starts=starts, overrules_name=True, objection=None if starts else UNREAD_HARP)
    comment = chunks.get(b"LIST", b"").decode("latin-1")
    if "AudioMoth" in comment and re.search("Amplitude threshold|Frequency trigger", comment) and _is_unexpanded(path):
        return Header(digest=digest, objection=TRIGGERED)
    guano = chunks.get(b"guan", b"").decode(errors="replace")
    times = [*_guano_time(guano), *_audiomoth_time(comment), *_bwf_time(chunks.get(b"bext", b""))]
    times.sort(key=lambda time: time.tzinfo is None)
    return Header(digest=digest, starts=[(0, time) for time in times[:1]])


def is_triggered(path: str) -> bool:
    return bool(re.search(r"\dT\.(WAV|wav|flac|FLAC)$", path))


def _is_unexpanded(path: str) -> bool:
    """The app's files keep the comment. They have the usual names, with no T."""
    return not re.search(r"\d{8}_\d{6}(_\d{3})?\.\w+$", path)


def _metadata(file: BinaryIO) -> dict[bytes, bytes]:
    """By tag. Chunks of one tag are joined, since an editor's markers are a second `LIST`."""
    bodies: dict[bytes, bytes] = {}
    for chunk in islice(chunks_of(file), _MOST_CHUNKS):
        if chunk.tag in _METADATA_TAGS and chunk.size < _LONGEST_CHUNK:
            file.seek(chunk.place)
            bodies[chunk.tag] = bodies.get(chunk.tag, b"") + file.read(chunk.size)
    return bodies


def _harp_starts(table: bytes, form: bytes) -> list[tuple[float, datetime]]:
    """Empty if it is damaged, or of a layout that we do not know."""
    starts = []
    try:
        (count,) = _HARP_HEAD.unpack_from(table)
        (frame_bytes,) = struct.unpack_from("<H", form, 12)
        stretches = list(_HARP_STRETCH.iter_unpack(table[_HARP_HEAD.size :]))
        for year, month, day, hour, minute, second, millisecond, place, rate in stretches:
            time = datetime(2000 + year, month, day, hour, minute, second, 1000 * millisecond)
            starts.append(((place - stretches[0][-2]) / frame_bytes / rate, time))
    except (struct.error, ValueError, ZeroDivisionError):
        return []
    return starts if len(starts) == count else []


def _guano_time(text: str) -> Iterator[datetime]:
    if match := _GUANO.search(text):
        with suppress(ValueError):
            yield datetime.fromisoformat(match[1].strip("\0"))


def _audiomoth_time(comment: str) -> Iterator[datetime]:
    if match := _AUDIOMOTH.search(comment):
        written, sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        with suppress(ValueError):
            zone = timezone(-offset if sign == "-" else offset)
            yield datetime.strptime(written, "%H:%M:%S %d/%m/%Y").replace(tzinfo=zone)


def _bwf_time(chunk: bytes) -> Iterator[datetime]:
    """Its fields may be set apart by any mark."""
    with suppress(ValueError):
        yield datetime.strptime(re.sub(rb"\D", b"", chunk[320:338]).decode(), "%Y%m%d%H%M%S")
