"""HLS playlists (RFC 8216), as far as audio needs them. It is lean, as a whole day's list is read often."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple

_ATTRIBUTE = re.compile(r'([A-Z0-9-]+)=(?:"([^"]*)"|([^,]*))')
_ORCASOUND_DELAY_S = 2
_EPOCHS = range(10**9, 4 * 10**9)


class Resource(NamedTuple):
    uri: str
    byte_range: range | None = None


class Segment(NamedTuple):
    number: int
    resource: Resource
    start_s: float
    """Into the playlist."""
    duration_s: float
    stated_time: datetime | None
    is_discontinuous: bool
    header: Resource | None
    """What a decoder needs before it."""


@dataclass
class Playlist:
    segments: list[Segment] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Of a master playlist or an `.m3u` file, with the best for listening first."""
    target_s: float = 0
    has_ended: bool = False
    is_encrypted: bool = False


def parse_playlist(content: bytes) -> Playlist:
    """A ValueError says that a tag is malformed."""
    playlist = Playlist()
    text = content.decode("utf-8-sig", "replace")
    is_hls = "#EXT-X-" in text or re.search(r"(?m)^#EXTINF:\s*[\d.]+,?\s*$", text)
    renditions: list[dict[str, str]] = []
    tags: dict[str, str] = {}  # since the last segment
    number = 0
    start_s = 0.0
    last_byte = 0
    header = None
    for line in map(str.strip, text.splitlines()):
        if line.startswith("#"):
            name, _, value = line.partition(":")
            if name == "#EXTINF":
                tags[name] = value
            elif name == "#EXT-X-MEDIA-SEQUENCE":
                number = int(value)
            elif name == "#EXT-X-TARGETDURATION":
                playlist.target_s = float(value)
            elif name == "#EXT-X-ENDLIST":
                playlist.has_ended = True
            elif name == "#EXT-X-KEY":
                playlist.is_encrypted |= _attributes(value).get("METHOD") != "NONE"
            elif name == "#EXT-X-MEDIA":
                renditions.append(_attributes(value))
            elif name == "#EXT-X-MAP":
                stated = _attributes(value)
                header = Resource(stated.get("URI", ""), _byte_range(stated.get("BYTERANGE"), 0))
            else:
                tags[name] = value
        elif line and is_hls and "#EXTINF" in tags:
            byte_range = _byte_range(tags.get("#EXT-X-BYTERANGE"), last_byte)
            last_byte = byte_range.stop if byte_range else 0
            duration_s = float(tags["#EXTINF"].partition(",")[0])
            time = tags.get("#EXT-X-PROGRAM-DATE-TIME")
            stated_time = datetime.fromisoformat(time) if time else None
            is_discontinuous = "#EXT-X-DISCONTINUITY" in tags
            resource = Resource(line, byte_range)
            playlist.segments.append(
                Segment(number, resource, start_s, duration_s, stated_time, is_discontinuous, header)
            )
            number += 1
            start_s += duration_s
            tags = {}
        elif line:
            playlist.links.append(line)
    audio = [one for one in renditions if one.get("TYPE") == "AUDIO" and one.get("URI")]
    playlist.links[:0] = [one["URI"] for one in sorted(audio, key=lambda one: one.get("DEFAULT") != "YES")]
    if not playlist.target_s > 0:
        playlist.target_s = max((segment.duration_s for segment in playlist.segments), default=0) or 1
    return playlist


def _attributes(text: str) -> dict[str, str]:
    return {name: quoted or plain for name, quoted, plain in _ATTRIBUTE.findall(text)}


def _byte_range(text: str | None, usual_start: int) -> range | None:
    if not text:
        return None
    length, _, offset = text.partition("@")
    start = int(offset) if offset else usual_start
    return range(start, start + int(length))


def stated_times(playlist: Playlist, location: str) -> list[tuple[float, datetime]]:
    """Seconds into the playlist, and the time that it states for them.

    An Orcasound node's folder is named by the time at which it began, a moment before its audio does.
    """
    stated = [(segment.start_s, segment.stated_time) for segment in playlist.segments if segment.stated_time]
    *_, above, folder, _ = "", "", *PurePath(location.partition("?")[0]).parts
    is_orcasound = above == "hls" and folder.isascii() and folder.isdecimal() and int(folder) in _EPOCHS
    if not stated and is_orcasound and playlist.segments and not playlist.segments[0].number:
        return [(0, datetime.fromtimestamp(int(folder) + _ORCASOUND_DELAY_S, UTC))]
    return stated
