"""Where live audio comes from. A source gives connections, and each connection is unbroken audio."""

import itertools
import os
import sys
import time
from collections.abc import Iterator

import httpx

from earbone.audio.pcm import Pcm
from earbone.errors import ParameterError
from earbone_service.formats.hls import parse_playlist
from earbone_service.live.connection import Connection, Position, Source
from earbone_service.live.hls import HlsStream
from earbone_service.live.playlists import ORCASOUND_POINTER
from earbone_service.live.web import FetchError, Web, web_url, whole

_MOST_LINKS = 3
_TEXT_STARTS = (b"#EXTM3U", b"http://", b"https:/")
_LONGEST_PAUSE_S = 15


def open_source(source: str, pcm_rate: int | None, pcm_channels: int) -> Source:
    if source == "-":
        chunks = iter(lambda: os.read(sys.stdin.fileno(), 2**18), b"")
        if pcm_rate:
            return lambda: Connection(Pcm(pcm_rate, pcm_channels, "s16le").blocks(chunks), is_last=True)
        return lambda: Connection(is_last=True).decode(chunks)
    if pcm_rate:
        raise ParameterError("invalid_parameter", "--rate is for raw samples on standard input. Leave it out.")
    return WebSource(web_url(source, "The source, unless it is - for standard input,"))


class WebSource:
    """An HLS playlist, a link to a stream, or plain audio, told apart by content."""

    def __init__(self, url: httpx.URL, position: Position | None = None) -> None:
        self._web = Web(url)
        self._position = position
        self._hls = HlsStream(self._web, self._web.source, position) if url.path.endswith(ORCASOUND_POINTER) else None

    def __call__(self) -> Connection:
        connection = Connection()
        return connection.decode(self._chunks(connection))

    def _chunks(self, connection: Connection) -> Iterator[bytes]:
        url = self._web.source
        for _ in range(_MOST_LINKS):
            if self._hls:
                yield from self._hls.chunks(connection)
                return
            with self._web.stream(url) as response:
                chunks = response.iter_bytes()
                first = next(chunks, b"")
                chunks = itertools.chain([first], chunks)
                is_text = first.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(_TEXT_STARTS)
                if not is_text and not url.path.casefold().endswith((".m3u", ".m3u8")):
                    yield from self._plain(url, response, chunks, connection)
                    return
                content = whole(chunks)
            playlist = parse_playlist(content)
            if playlist.segments or b"#EXT-X-" in content or not playlist.links:
                self._hls = HlsStream(self._web, url, self._position)
                self._hls.begin_with(playlist, response.url)
            else:
                url = response.url.join(playlist.links[0])
        raise FetchError("the link leads only to other links")

    def _plain(
        self, url: httpx.URL, response: httpx.Response, chunks: Iterator[bytes], connection: Connection
    ) -> Iterator[bytes]:
        """One that states its length is a file, and after a break it goes on from where it was."""
        size = None if "Content-Encoding" in response.headers else response.headers.get("Content-Length")
        if size is None:
            yield from chunks
            return
        received = 0
        pause_s = 0.25
        while received < int(size):
            try:
                for chunk in chunks:
                    received += len(chunk)
                    connection.is_retrying = False
                    yield chunk
            except (FetchError, httpx.HTTPError) as error:
                connection.failure = str(error)
                connection.is_retrying = True
                time.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            chunks = self._rest(url, received, size)
        connection.is_last = True

    def _rest(self, url: httpx.URL, start: int, size: str) -> Iterator[bytes]:
        with self._web.stream(url, {"Range": f"bytes={start}-"}) as response:
            is_partial = response.status_code == httpx.codes.PARTIAL_CONTENT
            if not is_partial and response.headers.get("Content-Length") != size:
                raise ValueError("the file has changed")
            skipped = 0 if is_partial else start
            for chunk in response.iter_bytes():
                yield chunk[skipped:]
                skipped = max(0, skipped - len(chunk))
