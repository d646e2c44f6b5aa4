"""The threads that score."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import Request

from earbone_service.api.upload import client_left

Item = TypeVar("Item")


class Cancellation(threading.Event):
    """Set once nobody is waiting for the answer."""

    def until_cancelled(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self.is_set():
                raise client_left()
            yield item


class Workers:
    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count, "score")

    async def run(self, request: Request, work: Callable[[Cancellation], Item]) -> Item:
        """Do the work for a request whose body has been read. It is stopped if the client leaves."""
        cancellation = Cancellation()
        job = self._pool.submit(work, cancellation)
        outcome = asyncio.wrap_future(job)
        leaving = asyncio.ensure_future(request.receive())
        either: list[asyncio.Future[Any]] = [outcome, leaving]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            cancellation.set()
            leaving.cancel()
            if not job.cancel() and not outcome.done():
                await asyncio.wait([outcome])  # the upload must stay open until the thread lets go
        if job.cancelled():
            raise client_left()
        return outcome.result()
