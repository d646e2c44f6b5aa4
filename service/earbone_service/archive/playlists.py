"""A stored HLS playlist with its MPEG-TS segments, as one recording. Orcasound's archive is made of these."""

import io
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import PurePath
from typing import NamedTuple

import m3u8

from earbone.audio.blocks import Block, blocks_between
from earbone.audio.decode import decode
from earbone.errors import AudioError
from earbone.parallel import ordered_map
from earbone.result import Notice
from earbone_service.archive.stores import beside, content_of, is_url

REQUESTS_AT_ONCE = 16

_SEGMENTS_OF_A_RUN = 60  # decoded as one file, which costs far less than each alone
_SLACK_S = 0.05
_ORCASOUND_DELAY_S = 2
_EPOCHS = range(10**9, 4 * 10**9)


class _Segment(NamedTuple):
    path: str
    start_s: float
    end_s: float
    is_discontinuous: bool


def is_playlist(path: str) -> bool:
    return path.casefold().endswith(".m3u8")


def orcasound_start(playlist: str) -> float | None:
    """A node's folder is named by the time at which it began, a moment before its audio does."""
    *_, above, folder, _ = "", "", *PurePath(playlist.partition("?")[0]).parts
    is_epoch = above == "hls" and folder.isascii() and folder.isdecimal() and int(folder) in _EPOCHS
    return int(folder) + _ORCASOUND_DELAY_S if is_epoch else None


def listed_segments(path: str) -> list[str]:
    """Empty unless they are plain files beside it."""
    try:
        text = content_of(path).decode("utf-8-sig", "replace")
    except OSError:
        return []
    names = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    is_plain = all(name.endswith(".ts") and PurePath(name).name == name for name in names)
    if not is_plain or "#EXTINF" not in text or "#EXT-X-BYTERANGE" in text or "#EXT-X-KEY" in text:
        return []
    return [beside(path, name) for name in names]


def _read(path: str) -> m3u8.M3U8:
    return m3u8.loads(content_of(path).decode("utf-8-sig", "replace"))


def _starts_s(playlist: m3u8.M3U8) -> list[float]:
    return list(accumulate((segment.duration or 0 for segment in playlist.segments), initial=0.0))


def stated_starts(path: str) -> list[tuple[float, datetime]]:
    """Seconds into the playlist, and the time that it or its folder states for them."""
    playlist = _read(path)
    pairs = zip(_starts_s(playlist), playlist.segments, strict=False)
    stated = [(start_s, segment.program_date_time) for start_s, segment in pairs if segment.program_date_time]
    origin = orcasound_start(path)
    if not stated and origin and not playlist.media_sequence:
        return [(0, datetime.fromtimestamp(origin, UTC))]
    return stated


def playlist_audio(path: str, start_s: float, end_s: float) -> Iterator[Block | Notice]:
    """Time follows the playlist's durations, so a segment that is missing is a gap."""
    playlist = _read(path)
    edges_s = _starts_s(playlist)
    segments = [
        _Segment(beside(path, segment.uri), from_s, to_s, segment.discontinuity)
        for segment, from_s, to_s in zip(playlist.segments, edges_s, edges_s[1:], strict=False)
        if from_s < end_s and to_s > start_s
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
