"""A stored HLS playlist with its MPEG-TS segments, as one recording. Orcasound's archive is made of these."""

import io
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from earbone.audio.blocks import Block, blocks_between
from earbone.audio.decode import decode
from earbone.errors import AudioError
from earbone.parallel import ordered_map
from earbone.result import Notice
from earbone_service.archive.stores import beside, content_of, is_url
from earbone_service.formats.hls import parse_playlist, stated_times

PLAYLIST_SUFFIX = ".m3u8"
REQUESTS_AT_ONCE = 16

_SEGMENTS_OF_A_RUN = 60  # decoded as one file, which costs far less than each alone
_SLACK_S = 0.05


class _Segment(NamedTuple):
    path: str
    start_s: float
    end_s: float
    is_discontinuous: bool


def is_playlist(path: str) -> bool:
    return path.casefold().endswith(PLAYLIST_SUFFIX)


def listed_segments(path: str) -> list[str]:
    """Empty unless they are plain files beside it."""
    try:
        playlist = parse_playlist(content_of(path))
    except (OSError, ValueError):
        return []
    resources = [segment.resource for segment in playlist.segments]
    is_plain = all(uri.endswith(".ts") and "/" not in uri and not byte_range for uri, byte_range in resources)
    return [beside(path, uri) for uri, _ in resources] if is_plain and not playlist.is_encrypted else []


def stated_starts(path: str) -> list[tuple[float, datetime]]:
    return stated_times(parse_playlist(content_of(path)), path)


def playlist_audio(path: str, start_s: float, end_s: float) -> Iterator[Block | Notice]:
    """Time follows the playlist's durations, so a segment that is missing is a gap."""
    segments = [
        _Segment(beside(path, one.resource.uri), one.start_s, one.start_s + one.duration_s, one.is_discontinuous)
        for one in parse_playlist(content_of(path)).segments
        if one.start_s < end_s and one.start_s + one.duration_s > start_s
    ]
    if segments:
        from_s = segments[0].start_s
        yield from blocks_between(_on_time(segments), start_s - from_s, end_s - from_s)


def _on_time(segments: list[_Segment]) -> Iterator[Block | Notice]:
    reached_s = segments[0].start_s
    last = None
    for run, content in _runs(segments):
        with suppress(AudioError):  # it becomes a gap
            for block in blocks_between(decode(io.BytesIO(content)), 0, run[-1].end_s - run[0].start_s + _SLACK_S):
                if isinstance(block, Block):
                    if run[0].start_s - reached_s > _SLACK_S:
                        yield block.gap_of(run[0].start_s - reached_s)
                        reached_s = run[0].start_s
                    block = Block(block.between(0, run[-1].end_s + _SLACK_S - reached_s), block.sample_rate)
                    reached_s += block.duration_s
                    last = block
                yield block
    if last is None:
        raise AudioError("unreadable_file", "None of the playlist's segments can be read. Copy them beside it.")
    if segments[-1].end_s - reached_s > 10 * _SLACK_S:
        yield last.gap_of(segments[-1].end_s - reached_s)


def _runs(segments: list[_Segment]) -> Iterator[tuple[list[_Segment], bytes]]:
    """Segments that follow each other with nothing missing, and their bytes."""
    threads = REQUESTS_AT_ONCE if is_url(segments[0].path) else 1
    run: list[_Segment] = []
    contents: list[bytes] = []
    for segment, content in zip(segments, ordered_map(_content, segments, threads), strict=True):
        if run and (not content or segment.is_discontinuous or len(run) == _SEGMENTS_OF_A_RUN):
            yield run, b"".join(contents)
            run = []
            contents = []
        if content:
            run.append(segment)
            contents.append(content)
    if run:
        yield run, b"".join(contents)


def _content(segment: _Segment) -> bytes:
    try:
        return content_of(segment.path)
    except FileNotFoundError:
        return b""
