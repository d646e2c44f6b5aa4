"""Follows an HLS stream (RFC 8216, 6.3), so that each segment is heard once, in order and at its own time."""

import time
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress

import httpx

from earbone_service.formats.hls import Resource, Segment
from earbone_service.live.connection import Connection, Mark, Position
from earbone_service.live.playlists import Loaded, PlaylistPoller
from earbone_service.live.segment_clock import SegmentClock
from earbone_service.live.web import FetchError, Web

_LIVE_SEGMENTS = 2  # how far behind the end of a playlist listening starts
_REMEMBERED_SEGMENTS = 256
_SAME_TIME_S = 0.5
_MOST_SLIP_S = 1.5
_SETTLED_S = 30  # by then the decoder holds nothing back to learn the format
_RECENT_SEGMENTS = 6  # these may still be on their way to the server
_PATIENCE_S = {"old": 4, "recent": 60}


class HlsStream:
    """A segment is known by its sequence number, and never by its address."""

    def __init__(self, web: Web, url: httpx.URL, position: Position | None) -> None:
        self._web = web
        self._poller = PlaylistPoller(web, url, position.folder if position else None)
        self.begin_with = self._poller.begin_with
        self._clock = SegmentClock()
        self._next = position
        self._resumed = position is not None
        self._checksums = OrderedDict[int, int]()

    def chunks(self, connection: Connection) -> Iterator[bytes]:
        """Until audio is lost or its form may change. The next connection goes on from there."""
        elapsed_s = 0.0
        header = None
        while found := self._wait_for_segment(connection):
            segment, loaded = found
            start = self._clock.start_of(segment, loaded, self._expected())
            if elapsed_s and not (self._follows(segment, start) and _path(segment.header) == _path(header)):
                return
            content = self._fetch(segment, loaded, connection, with_header=not elapsed_s)
            folder = self._poller.folder
            self._next = Position(folder=folder, number=segment.number + 1, timestamp=start + segment.duration_s)
            if content is None:
                if elapsed_s:
                    return
                continue
            if elapsed_s > _SETTLED_S and abs(elapsed_s - connection.decoded_s) > _MOST_SLIP_S:
                elapsed_s = connection.decoded_s  # stated durations are often rounded
            connection.marks.append(Mark(elapsed_s, Position(folder=folder, number=segment.number, timestamp=start)))
            connection.failure = None
            connection.is_retrying = False
            yield content
            elapsed_s += segment.duration_s
            header = segment.header
        connection.is_last = True
        connection.is_empty = not elapsed_s and bool(self._checksums or self._resumed)

    def _expected(self) -> Position | None:
        return self._next if self._next and self._next.folder == self._poller.folder else None

    def _follows(self, segment: Segment, start: float) -> bool:
        assert self._next is not None
        is_next = (self._poller.folder, segment.number) == (self._next.folder, self._next.number)
        return is_next and not segment.is_discontinuous and abs(start - self._next.timestamp) < 2 * _MOST_SLIP_S

    def _wait_for_segment(self, connection: Connection) -> tuple[Segment, Loaded] | None:
        """None at the stream's end. An Orcasound node has none: it goes on in another folder."""
        poller = self._poller
        loaded = poller.latest
        while True:
            try:
                found = self._unheard(loaded) if loaded else None
                if found:
                    _forget_before(*found)
                    return found
                if loaded and loaded.playlist.segments:
                    _forget_before(loaded.playlist.segments[-1], loaded)
                if loaded and loaded.playlist.has_ended and not poller.is_orcasound:
                    return None
                if loaded and (loaded.playlist.has_ended or not loaded.has_changed):
                    connection.failure = "the playlist has stopped growing"
                    poller.move_on()
                loaded = poller.load()
                connection.is_retrying = False
            except FetchError as error:
                connection.failure = str(error)
                connection.is_retrying = True
                loaded = None
                if error.status in (httpx.codes.NOT_FOUND, httpx.codes.FORBIDDEN):  # an old folder may be gone
                    with suppress(FetchError):
                        poller.move_on()

    def _unheard(self, loaded: Loaded) -> tuple[Segment, Loaded] | None:
        segments = loaded.playlist.segments
        if not segments:
            return None
        if self._next is None:
            is_recording = loaded.playlist.has_ended and not self._poller.is_orcasound
            return segments[0 if is_recording else max(0, len(segments) - _LIVE_SEGMENTS)], loaded
        expected = self._expected()
        number = expected.number if expected else 0
        if number > segments[-1].number:
            return (segments[0], loaded) if expected and self._has_restarted(loaded, expected) else None
        if number < segments[0].number and (whole := self._poller.whole_list()) and whole.playlist.segments:
            self._poller.latest = loaded = whole
            segments = whole.playlist.segments
        index = number - segments[0].number
        return (segments[max(0, index)], loaded) if index < len(segments) else None

    def _has_restarted(self, loaded: Loaded, expected: Position) -> bool:
        """A playlist that is behind us is either a stream that counts anew, or a cache's old copy."""
        last = loaded.playlist.segments[-1]
        if loaded.times:
            end = self._clock.start_of(last, loaded, None) + last.duration_s
            return end > expected.timestamp + _SAME_TIME_S
        if not loaded.has_changed or self._poller.is_orcasound:
            return False
        if last.number not in self._checksums:
            return expected.number - last.number > _RECENT_SEGMENTS
        if last.number + 1 == expected.number:
            return False
        return zlib.crc32(self._content(last.resource, loaded)) != self._checksums[last.number]

    def _content(self, resource: Resource, loaded: Loaded) -> bytes:
        return self._web.content(loaded.url.join(resource.uri), resource.byte_range)

    def _fetch(self, segment: Segment, loaded: Loaded, connection: Connection, *, with_header: bool) -> bytes | None:
        """It is tried while it is listed. A long list gives it up in the end, if the server has what follows it."""
        began = time.monotonic()
        pause_s = 0.25
        while True:
            try:
                header = self._content(segment.header, loaded) if segment.header and with_header else b""
                content = self._content(segment.resource, loaded)
            except FetchError as error:
                connection.failure = f"segment {segment.number}: {error}"
                connection.is_retrying = True
                if self._is_lost(segment, loaded, error, time.monotonic() - began):
                    return None
            else:
                self._checksums[segment.number] = zlib.crc32(content)
                self._checksums.move_to_end(segment.number)
                if len(self._checksums) > _REMEMBERED_SEGMENTS:
                    self._checksums.popitem(last=False)
                return header + content
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, loaded.playlist.target_s / 2)
            if self._poller.is_due:  # its address may have been signed afresh
                with suppress(FetchError):
                    fresh = self._poller.load()
                    listed = fresh.playlist.segments
                    if listed and segment.number < listed[0].number and not self._poller.is_orcasound:
                        return None
                    if listed and listed[0].number <= segment.number <= listed[-1].number:
                        segment, loaded = listed[segment.number - listed[0].number], fresh

    def _is_lost(self, segment: Segment, loaded: Loaded, error: FetchError, waited_s: float) -> bool:
        segments = loaded.playlist.segments
        is_absent = error.status in (httpx.codes.NOT_FOUND, httpx.codes.FORBIDDEN, httpx.codes.GONE)
        is_old = loaded.playlist.has_ended or segments[-1].number - segment.number > _RECENT_SEGMENTS
        if waited_s < _PATIENCE_S["old" if is_old and is_absent else "recent"]:
            return False
        if is_absent:
            return True
        try:
            return bool(self._content(segments[-1].resource, loaded))
        except FetchError:
            return False


def _forget_before(segment: Segment, loaded: Loaded) -> None:
    """A whole day's list takes megabytes."""
    segments = loaded.playlist.segments
    del segments[: max(0, segment.number - segments[0].number - 1)]


def _path(resource: Resource | None) -> tuple[str, range | None] | None:
    return resource and (resource.uri.partition("?")[0], resource.byte_range)
