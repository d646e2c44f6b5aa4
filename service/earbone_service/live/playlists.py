"""Keeps loading a stream's media playlist, no more often than RFC 8216, 6.3.4, allows."""

import time
from dataclasses import dataclass

import httpx

from earbone_service.formats.hls import Playlist, parse_playlist, stated_times
from earbone_service.live.web import FetchError, Web, whole

ORCASOUND_POINTER = "/latest.txt"  # names the folder of a node's playlist, which changes as the node restarts

_MOST_LINKS = 3


@dataclass(frozen=True)
class Loaded:
    playlist: Playlist
    url: httpx.URL
    """After any redirects, as its segments' addresses are relative to that."""
    times: list[tuple[float, float]]
    """Seconds into it, and the timestamp that it states for them."""
    at: float
    has_changed: bool


class PlaylistPoller:
    def __init__(self, web: Web, url: httpx.URL, folder: int | None) -> None:
        self._web = web
        self._source = url
        self.is_orcasound = url.path.endswith(ORCASOUND_POINTER)
        self.folder = folder
        self.latest: Loaded | None = None
        self._media_url: httpx.URL | None = None
        self._tag: str | None = None
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def load(self) -> Loaded:
        """It waits until a load is allowed."""
        time.sleep(max(0, self._due - time.monotonic()))
        began = time.monotonic()
        self._due = began + (self.latest.playlist.target_s / 2 if self.latest else 1)
        try:
            if self.is_orcasound and self.folder is None:
                self.folder = self._newest_folder()
            self.latest = self._fetch(self._media_url or self._in_folder("live.m3u8"))
        except (FetchError, ValueError) as error:
            self._media_url = None  # a session's address may have lapsed
            self._tag = None
            raise error if isinstance(error, FetchError) else FetchError(f"the playlist is damaged: {error}") from None
        self._due = began + self.latest.playlist.target_s / (1 if self.latest.has_changed else 2)
        return self.latest

    def begin_with(self, playlist: Playlist, url: httpx.URL) -> None:
        """One that was loaded just now."""
        if playlist.segments and not playlist.is_encrypted:
            self.latest = _loaded(playlist, url, has_changed=True)
            self._due = time.monotonic() + playlist.target_s

    def whole_list(self) -> Loaded | None:
        """Newer Orcasound nodes keep one beside their rolling playlist."""
        if not self.is_orcasound:
            return None
        url = self._in_folder("archive.m3u8")
        try:
            return _loaded(parse_playlist(self._web.content(url)), url, has_changed=True)
        except (FetchError, ValueError):
            return None

    def move_on(self) -> bool:
        """Into the newest folder of an Orcasound node, if that is a later one."""
        if not self.is_orcasound:
            return False
        newest = self._newest_folder()
        if self.folder is not None and newest <= self.folder:
            return False
        self.folder = newest
        self.latest = self._media_url = self._tag = None
        self._due = 0
        return True

    def _newest_folder(self) -> int:
        try:
            return int(self._web.content(self._source))
        except ValueError:
            raise FetchError("latest.txt names no folder") from None

    def _in_folder(self, name: str) -> httpx.URL:
        return self._source.join(f"hls/{self.folder}/{name}") if self.is_orcasound else self._source

    def _fetch(self, url: httpx.URL) -> Loaded:
        for _ in range(_MOST_LINKS):
            with self._web.stream(url, {"If-None-Match": self._tag} if self._tag else {}) as response:
                content = whole(response.iter_bytes())
            if self.latest and response.status_code == httpx.codes.NOT_MODIFIED:
                return Loaded(self.latest.playlist, self.latest.url, self.latest.times, time.time(), has_changed=False)
            if not content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"#EXTM3U"):
                raise FetchError("the server sent something other than a playlist")
            playlist = parse_playlist(content)
            if playlist.is_encrypted:
                raise FetchError("the stream is encrypted")
            if playlist.segments or not playlist.links:
                self._media_url = url
                self._tag = response.headers.get("ETag")
                has_changed = self.latest is None or _last_number(playlist) != _last_number(self.latest.playlist)
                return _loaded(playlist, response.url, has_changed=has_changed)
            url = response.url.join(playlist.links[0])
        raise FetchError("the playlist leads only to other playlists")


def _loaded(playlist: Playlist, url: httpx.URL, *, has_changed: bool) -> Loaded:
    times = [(start_s, stated.timestamp()) for start_s, stated in stated_times(playlist, url.path) if stated.tzinfo]
    return Loaded(playlist, url, times, time.time(), has_changed)


def _last_number(playlist: Playlist) -> int | None:
    return playlist.segments[-1].number if playlist.segments else None
