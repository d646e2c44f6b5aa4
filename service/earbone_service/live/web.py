"""Requests to a stream's server."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import httpx

from earbone.errors import ParameterError

TIMEOUT_S = 10

_MOST_BYTES = 2**26  # of a playlist or a segment
_LONGEST_FETCH_S = 60


class FetchError(Exception):
    """Its text never holds the URL, which is often a secret."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


def web_url(text: str, what: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ParameterError("invalid_parameter", f"{what} must be an http or https URL.")
    return url


@cache
def _certificates() -> ssl.SSLContext:
    """The system's. Loading them takes megabytes, so every client shares them."""
    return ssl.create_default_context()


def new_client() -> httpx.Client:
    return httpx.Client(timeout=TIMEOUT_S, verify=_certificates())


@contextmanager
def as_fetch_error() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        raise FetchError(f"the server answered {status} {error.response.reason_phrase}", status) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise FetchError(str(error) or type(error).__name__) from None


class Web:
    """A user and password in the source's URL go to that server alone."""

    def __init__(self, source: httpx.URL) -> None:
        self.source = source.copy_with(userinfo=b"")
        self._auth = httpx.BasicAuth(source.username, source.password) if source.userinfo else None
        self._client = new_client()

    @contextmanager
    def stream(self, url: httpx.URL, headers: dict[str, str] | None = None) -> Iterator[httpx.Response]:
        is_own = (url.scheme, url.netloc) == (self.source.scheme, self.source.netloc)
        auth = self._auth if is_own else None
        with (
            as_fetch_error(),
            self._client.stream("GET", url, headers=headers, auth=auth, follow_redirects=True) as response,
        ):
            if response.status_code != httpx.codes.NOT_MODIFIED:
                response.raise_for_status()
            yield response

    def content(self, url: httpx.URL, byte_range: range | None = None) -> bytes:
        headers = {"Range": f"bytes={byte_range.start}-{byte_range.stop - 1}"} if byte_range else {}
        with self.stream(url, headers) as response:
            content = whole(response.iter_bytes())
        if byte_range and response.status_code != httpx.codes.PARTIAL_CONTENT:
            content = content[byte_range.start : byte_range.stop]
        if not content or (byte_range and len(content) < len(byte_range)):
            raise FetchError("the server has not got all of it yet", httpx.codes.NOT_FOUND)
        return content


def whole(chunks: Iterator[bytes]) -> bytes:
    deadline = time.monotonic() + _LONGEST_FETCH_S
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > _MOST_BYTES or time.monotonic() > deadline:
            raise FetchError("the server's answer does not end")
    return bytes(content)
