"""Reads a source on a thread of its own, reconnects, and notes when each block arrived."""

import queue
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from earbone.audio.blocks import Block
from earbone.errors import EarboneError
from earbone_service.live.connection import Connection, Mark, Position, Source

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

    def __init__(self, first: Arrival, start: float | None = None, shift_s: float = 0) -> None:
        """`start` is the time of a stretch that is replayed, and `shift_s` is added to the times that are stated."""
        self.received_s = 0.0
        self._first = first
        self._start = start
        self._shift_s = shift_s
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
        if mark := self._mark_before(time_s):
            return mark.position.timestamp + self._shift_s + self._first.from_s + time_s - mark.offset_s
        return min(origin for _, origin in self._origins) + time_s

    def position_before(self, time_s: float) -> Position | None:
        mark = self._mark_before(time_s)
        return mark.position if mark else None

    def _mark_before(self, time_s: float) -> Mark | None:
        marks = self._first.connection.marks.copy()
        offset_s = self._first.from_s + time_s
        return next((mark for mark in reversed(marks) if mark.offset_s <= offset_s), marks[0] if marks else None)


class Receiver:
    def __init__(self, source: Source, stopping: threading.Event, most_queued: int = 256) -> None:
        self._source = source
        self._queue: queue.Queue[Arrival | Break] = queue.Queue(most_queued)
        self._stopping = stopping
        self._is_closed = False
        self.connection = Connection()
        """The latest."""
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True

    @property
    def _is_stopped(self) -> bool:
        return self._is_closed or self._stopping.is_set()

    def next(self, patience_s: float) -> Arrival | Break | None:
        """None if nothing has come in that time."""
        if self._is_stopped:
            return Break("stopped", is_last=True)
        try:
            return self._queue.get(timeout=patience_s)
        except queue.Empty:
            return None

    def has_more(self) -> bool:
        return not self._queue.empty()

    def _put(self, item: Arrival | Break) -> None:
        while not self._is_stopped:
            with suppress(queue.Full):
                self._queue.put(item, timeout=1)
                return

    def _read(self) -> None:
        pause_s = 0.0
        while not self._is_stopped:
            time.sleep(pause_s)
            pause_s = min(_LONGEST_PAUSE_S, 2 * pause_s + 0.5)
            connection = self.connection = self._source()
            error = None
            try:
                for block in connection.blocks:
                    if self._is_stopped:
                        return
                    if isinstance(block, Block) and block.samples.size:
                        self._put(Arrival(block, time.time(), connection, connection.decoded_s))
                        connection.decoded_s += block.duration_s
                        pause_s = 0.1
            except EarboneError as refusal:
                error = refusal
            except Exception as fault:  # whatever a broken stream provokes, listening goes on
                error = EarboneError("unreadable_stream", f"{type(fault).__name__}: {fault}")
            if connection.is_last and connection.is_empty:
                error = None
            reason = connection.failure or (error.message if error else "the stream broke off")
            self._put(Break(reason, connection.is_last, error))
            if connection.is_last:
                return
