"""Follows a source through its breaks. Each unbroken stretch is scored by itself, so nothing is joined across a gap."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

from earbone.audio.blocks import Block, joined
from earbone.parallel import usable_cores
from earbone.predictor import Predictor
from earbone.scoring.windows import ScoredWindows
from earbone_service.live import reports
from earbone_service.live.follow import follow
from earbone_service.live.messages import Message, Window
from earbone_service.live.receiver import Arrival, Break, Receiver, StreamClock

_MOST_JOINED_S = 15  # well within what a ring buffer holds beyond the longest clip
_TICK_S = 0.25
_GATHER_S = 0.02  # the decoder gives a segment's blocks one by one
_LONGEST_HOLD_S = 150  # of a stretch whose source is out of reach, and may go on with nothing lost
_LEAST_GAP_S = 0.1

_turns = threading.Semaphore(usable_cores() + 1)
_next_in_line = threading.Lock()


@contextmanager
def _turn() -> Iterator[None]:
    """More sites at once would be no quicker, and each takes memory. One that is catching up cannot push in."""
    with _next_in_line:
        _turns.acquire()
    try:
        yield
    finally:
        _turns.release()


class Follower(ABC):
    """It says when the source is dead or has a gap. What becomes of the scores is for its subclasses."""

    def __init__(self, predictor: Predictor, dead_after_s: float, start: float | None = None) -> None:
        """`start` is the timestamp of the first sample, for audio that is replayed."""
        self.predictor = predictor
        self.is_dead = False
        self.last_arrival = time.time()
        self.new_from = -math.inf
        """Audio before this timestamp is being heard again, and is no sign of life."""
        self._dead_after_s = dead_after_s
        self._start = start
        self._shift_s: float | None = None
        self._heard_until: float | None = None
        self._break = Break("not started")

    @abstractmethod
    def on_state(self, report: reports.Gap | reports.Dead | reports.Recovered) -> None: ...

    def on_stretch(self, clock: StreamClock) -> None:
        """One begins."""
        return

    def on_audio(self, start_s: float, block: Block) -> None:
        return

    def on_scored(self, scored: ScoredWindows, clock: StreamClock) -> None:
        return

    def on_message(self, message: Message, clock: StreamClock) -> None:
        return

    def on_break(self, reason: str | None) -> None:
        """A stretch or a try has ended. With a reason, the source is being tried again."""
        return

    def on_wait(self) -> None:
        return

    def run(self, receiver: Receiver) -> None:
        """Until the source ends or the receiver is stopped."""
        self._break = Break("not started")
        while not self._break.is_last:
            item = receiver.next(_TICK_S)
            if isinstance(item, Arrival):
                self._follow_stretch(receiver, item)
            elif item:
                self._break = item
            if item:
                self.on_break(None if self._break.is_last or self.is_dead or self._is_overdue() else self._break.reason)
            if not self._break.is_last:
                self._wait(receiver)
        if self._break.error:
            raise self._break.error

    def _is_overdue(self, longer_s: float = 0) -> bool:
        return time.time() - self.last_arrival >= self._dead_after_s + longer_s

    def _wait(self, receiver: Receiver) -> None:
        if self._is_overdue() and not receiver.has_more():
            failure = receiver.connection.failure or (self._break.reason if self._break.error else None)
            self._set_dead(self.last_arrival, failure or f"no audio has come for {self._dead_after_s:g} s")
        self.on_wait()

    def _clock_for(self, first: Arrival) -> StreamClock:
        if self._start is None:
            return StreamClock(first)
        if not first.connection.marks:
            return StreamClock(first, self._start if self._heard_until is None else self._heard_until)
        if self._shift_s is None:
            self._shift_s = self._start - StreamClock(first).at(0)
        return StreamClock(first, shift_s=self._shift_s)

    def _follow_stretch(self, receiver: Receiver, first: Arrival) -> None:
        clock = self._clock_for(first)
        self.on_stretch(clock)
        with closing(self._blocks(receiver, first, clock)) as blocks:  # so that a failure gives its turn back
            self._score(blocks, clock, is_timed=bool(first.connection.marks))
        self._heard_until = clock.at(clock.received_s)

    def _score(self, blocks: Iterator[Block], clock: StreamClock, *, is_timed: bool) -> None:
        sound_until_s = 0.0
        for message in follow(self.predictor, blocks, tap=lambda scored: self.on_scored(scored, clock)):
            if isinstance(message, Window):
                if message.start_s == 0 and self._heard_until is not None:
                    self._report_gap(self._heard_until, clock.at(0), is_timed=is_timed)
                if message.score is not None:
                    sound_until_s = message.end_s
                    if not self._is_overdue():
                        self._set_recovered(clock.at(message.start_s))
                elif message.end_s - sound_until_s >= self._dead_after_s:
                    self._set_dead(clock.at(sound_until_s), "the audio is digital silence")
            self.on_message(message, clock)

    def _blocks(
        self, receiver: Receiver, item: Arrival | Break | None, clock: StreamClock
    ) -> Generator[Block, None, None]:
        while not isinstance(item, Break):
            if item:
                with _turn():
                    blocks, item = self._gather(receiver, item, clock)
                    # A long run of windows costs far less than each alone. But the scorer's steps hold on to
                    # their latest block, so that one is left small.
                    yield from joined(blocks[:-1])
                    yield blocks[-1]
                    blocks.clear()
                continue
            is_held = receiver.connection.is_retrying and not self._is_overdue(_LONGEST_HOLD_S)
            if self._is_overdue() and not is_held and not receiver.has_more():
                self._break = Break("no audio has come")
                return
            self._wait(receiver)
            item = receiver.next(_TICK_S)
        self._break = item

    def _gather(
        self, receiver: Receiver, item: Arrival | Break | None, clock: StreamClock
    ) -> tuple[list[Block], Arrival | Break | None]:
        """The audio that is already waiting, and what came after it."""
        blocks = []
        until_s = clock.received_s + _MOST_JOINED_S
        while isinstance(item, Arrival) and clock.received_s < until_s:
            from_s = clock.received_s
            self.last_arrival = time.time()
            clock.receive(item)
            self.on_audio(from_s, item.block)
            if item.block.is_gap:
                self._report_gap(clock.at(from_s), clock.at(clock.received_s), is_timed=False)
            blocks.append(item.block)
            item = receiver.next(_GATHER_S if receiver.connection.marks else 0)
        return blocks, item

    def _report_gap(self, start: float, end: float, *, is_timed: bool) -> None:
        """A source that keeps time can show that nothing was lost."""
        if not is_timed or end - start > _LEAST_GAP_S:
            self.on_state(reports.Gap(start=start, end=max(start, end)))

    def _set_dead(self, timestamp: float, reason: str) -> None:
        if not self.is_dead:
            self.is_dead = True
            self.on_state(reports.Dead(time=timestamp, reason=reason))

    def _set_recovered(self, timestamp: float) -> None:
        if self.is_dead and timestamp >= self.new_from:
            self.is_dead = False
            self.on_state(reports.Recovered(time=timestamp))
