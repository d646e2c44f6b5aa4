"""Reads a source on a thread of its own, reconnects, and notes when each block arrived."""

import queue
import threading
import time
from collections import deque
from dataclasses import dataclass

from earbone.audio.blocks import Block
from earbone.errors import EarboneError
from earbone_service.live.sources import Connection, Source

_MOST_QUEUED = 512
_LONGEST_PAUSE_S = 15
_CLOCK_MINUTES = 5


@dataclass(frozen=True)
class Arrival:
    block: Block
    at: float
    connection: Connection
    from_s: float
    """Into the connection."""


@dataclass(frozen=True)
class Break:
    reason: str
    is_last: bool = False
    error: EarboneError | None = None


class StreamClock:
    """From seconds into an unbroken stretch to a timestamp.

    It takes the times that the source states. Failing those, audio cannot arrive before it is made, so the
    promptest block of the last few minutes ties the stream to our clock. A recorder's own drift then does not add up.
    """

    def __init__(self, first: Arrival, start: float | None) -> None:
        self.received_s = 0.0
        self._first, self._start = first, start
        self._origins: deque[tuple[int, float]] = deque(maxlen=_CLOCK_MINUTES)

    def receive(self, arrival: Arrival) -> None:
        self.received_s += arrival.block.duration_s
        minute, origin = int(self.received_s // 60), arrival.at - self.received_s
        if self._origins and self._origins[-1][0] == minute:
            origin = min(origin, self._origins.pop()[1])
        self._origins.append((minute, origin))

    def at(self, time_s: float) -> float:
        if self._start is not None:
            return self._start + time_s
        if stated := self._first.connection.stated_times.copy():
            time_s += self._first.from_s
            from_s, timestamp = next((pair for pair in reversed(stated) if pair[0] <= time_s), stated[0])
            return timestamp + time_s - from_s
        return min(origin for _, origin in self._origins) + time_s


class Receiver:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._queue: queue.Queue[Arrival | Break] = queue.Queue(_MOST_QUEUED)
        self._stopped = False
        threading.Thread(target=self._read, daemon=True).start()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopped = True

    def next(self, patience_s: float) -> Arrival | Break:
        deadline = time.monotonic() + patience_s
        while not self._stopped:
            try:
                return self._queue.get(timeout=0.2)
            except queue.Empty:
                if time.monotonic() > deadline:
                    return Break(f"no audio has come for {patience_s:g} s")
        return Break("stopped", is_last=True)

    def has_more(self) -> bool:
        return not self._queue.empty()

    def _read(self) -> None:
        pause_s = 0.0
        while True:
            time.sleep(pause_s)
            pause_s = min(_LONGEST_PAUSE_S, 2 * pause_s + 0.5)
            connection, error, from_s = self._source(), None, 0.0
            try:
                for block in connection.blocks:
                    if isinstance(block, Block) and block.samples.size:
                        self._queue.put(Arrival(block, time.time(), connection, from_s))
                        from_s += block.duration_s
                        pause_s = 0.1
            except EarboneError as refusal:
                error = refusal
            except Exception as fault:  # whatever a broken stream provokes, listening goes on
                error = EarboneError("unreadable_stream", f"{type(fault).__name__}: {fault}")
            reason = connection.failure or (error.message if error else "the stream broke off")
            self._queue.put(Break(reason, connection.is_last, error))
            if connection.is_last:
                return
