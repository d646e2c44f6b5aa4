"""Where live audio comes from. A source gives connections, and each connection is unbroken audio."""

import itertools
import os
import sys
import time
import urllib.request
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from urllib.parse import urljoin

import m3u8

from earbone.audio.blocks import Block, pcm_blocks
from earbone.audio.ffmpeg import decode_stream
from earbone.errors import ParameterError
from earbone.result import Notice

NETWORK_ERRORS = (OSError, HTTPException, ValueError)

_ORCASOUND_POINTER = "/latest.txt"  # names the folder of a node's playlist, which changes as the node restarts
_TIMEOUT_S = 10
_MOST_BYTES = 2**26  # of a playlist or a segment
_LIVE_SEGMENTS = 2  # how far behind the end of a playlist listening starts


@dataclass
class Connection:
    blocks: Iterator[Block | Notice] = field(default_factory=lambda: iter(()))
    stated_times: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=1000))
    """Seconds into the connection, and the timestamp that the source states for them."""
    is_last: bool = False
    """Set when the source has come to its proper end."""
    failure: str | None = None


Source = Callable[[], Connection]


def _get(url: str) -> HTTPResponse:
    """HTTP only, also after a redirect or from a playlist."""
    handlers = ("Proxy", "HTTP", "HTTPS", "HTTPRedirect", "HTTPDefaultError", "Unknown")
    opener = urllib.request.OpenerDirector()
    for name in (*(f"{name}Handler" for name in handlers), "HTTPErrorProcessor"):
        opener.add_handler(getattr(urllib.request, name)())
    response: HTTPResponse = opener.open(url, timeout=_TIMEOUT_S)
    return response


def _decoded(connection: Connection, chunks: Iterator[bytes]) -> Connection:
    """FFmpeg pulls the chunks. A failure among them ends its input, so that it gives up what it holds."""
    rest = memoryview(b"")

    def read(size: int) -> bytes:
        nonlocal rest
        try:
            rest = rest or memoryview(next(filter(None, chunks), b""))
        except NETWORK_ERRORS as error:
            connection.failure = str(error)
        taken, rest = bytes(rest[:size]), rest[size:]
        return taken

    connection.blocks = decode_stream(read)
    return connection


def open_source(source: str, pcm_rate: int | None, pcm_channels: int) -> Source:
    if source == "-":
        chunks = iter(lambda: os.read(sys.stdin.fileno(), 2**18), b"")
        if pcm_rate:
            return lambda: Connection(pcm_blocks(chunks, pcm_rate, pcm_channels, "s16le"), is_last=True)
        return lambda: _decoded(Connection(is_last=True), chunks)
    if not source.startswith(("http://", "https://")) or pcm_rate:
        cause = "--rate is for raw samples on standard input" if pcm_rate else f"Cannot listen to '{source}'"
        raise ParameterError("invalid_parameter", f"{cause}. Name an http or https URL, or - for standard input.")
    return _Web(source)


class _Web:
    """An HLS playlist or a plain audio stream, told apart by content."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._last: tuple[int, str] | None = None  # the last segment heard: its number and address

    def __call__(self) -> Connection:
        connection = Connection()
        return _decoded(connection, self._chunks(connection))

    def _chunks(self, connection: Connection) -> Iterator[bytes]:
        with _get(self._url) as response:
            first = response.read(7)
            if first != b"#EXTM3U" and not self._url.endswith(_ORCASOUND_POINTER):
                yield from itertools.chain([first], iter(lambda: response.read1(2**16), b""))
                connection.is_last = response.length == 0  # a file, and all of it
                return
        yield from self._segments(connection)

    def _playlist(self) -> m3u8.M3U8:
        url = self._url
        if url.endswith(_ORCASOUND_POINTER):
            with _get(url) as response:
                url = urljoin(url, f"hls/{int(response.read(100))}/live.m3u8")
        for _ in range(2):  # a master playlist names the real one
            with _get(url) as response:
                playlist = m3u8.loads(response.read(_MOST_BYTES).decode(), uri=response.url)
            if not playlist.playlists:
                break
            url = playlist.playlists[0].absolute_uri
        if any(key and key.method != "NONE" for key in playlist.keys):
            raise ValueError("the stream is encrypted")
        return playlist

    def _segments(self, connection: Connection) -> Iterator[bytes]:
        """Until one is missing or the stream restarts. The next connection goes on from there."""
        elapsed_s, waited_s = 0.0, 0.0
        while True:
            playlist = self._playlist()
            listed = [(segment.media_sequence, segment.absolute_uri) for segment in playlist.segments]
            if self._last in listed:
                first = listed.index(self._last) + 1
            elif self._last and listed and listed[0][0] > self._last[0]:
                first = 0
            else:
                first = 0 if playlist.is_endlist else max(0, len(listed) - _LIVE_SEGMENTS)
            for index, segment in enumerate(playlist.segments[first:], start=first):
                follows = self._last is not None and listed[index][0] == self._last[0] + 1 and not segment.discontinuity
                if elapsed_s and not follows:
                    return
                self._last, waited_s = listed[index], 0.0  # one that cannot be fetched is a gap, and is not tried again
                if segment.current_program_date_time and segment.current_program_date_time.tzinfo:
                    connection.stated_times.append((elapsed_s, segment.current_program_date_time.timestamp()))
                for part in [segment.init_section] * bool(segment.init_section and not elapsed_s) + [segment]:
                    with _get(part.absolute_uri) as response:
                        yield response.read(_MOST_BYTES)
                elapsed_s += segment.duration
            if playlist.is_endlist:
                connection.is_last = True
                return
            if waited_s > _TIMEOUT_S + 3 * (playlist.target_duration or 0):
                raise TimeoutError("the playlist has stopped growing")
            time.sleep(pause_s := (playlist.target_duration or 1) / 4)
            waited_s += pause_s
