"""The bounded number of requests that may be uploading, waiting or being scored."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from earbone_service.http_errors import RequestError

_SLOW_BYTES_PER_S = 8000
_GRACE_S = 2


@dataclass(eq=False)
class Place:
    since: float = field(default_factory=time.monotonic)
    received: int = 0
    """Bytes."""
    waiting: asyncio.Timeout | None = None
    """Its wait for the next of those."""

    @property
    def is_slow(self) -> bool:
        elapsed_s = time.monotonic() - self.since
        return elapsed_s > _GRACE_S and self.received < _SLOW_BYTES_PER_S * elapsed_s


class Places:
    """When all are taken, an upload that only trickles gives its own up, so that nobody can sit on them."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.taken: set[Place] = set()

    @contextmanager
    def take(self) -> Iterator[Place]:
        """Held from before the body is read until the answer, so that it bounds disk use too."""
        if len(self.taken) >= self._count:
            self._make_room()
        place = Place()
        self.taken.add(place)
        try:
            yield place
        finally:
            self.taken.discard(place)

    def _make_room(self) -> None:
        for place in sorted(self.taken, key=lambda place: place.received):
            if place.waiting and not place.waiting.expired() and place.is_slow:
                place.waiting.reschedule(0)
                self.taken.remove(place)
                return
        raise RequestError(503, "busy", "The queue is full. Try again after the time in Retry-After.")
