"""`earbone listen`: follows a source through its breaks, and reports in UTC."""

import json
import math
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbone.audio.blocks import Block, joined
from earbone.predictor import Predictor
from earbone.progress import say
from earbone_service.clock import iso
from earbone_service.live.clips import LONGEST_CLIP_S, Tape
from earbone_service.live.follow import Message, follow
from earbone_service.live.receiver import Arrival, Break, Receiver, StreamClock
from earbone_service.live.sources import Source
from earbone_service.live.webhook import Webhook

Report = Callable[[Message], None]

_MOST_JOINED_S = 15  # well within what the tape holds beyond the longest clip


@dataclass(frozen=True)
class Options:
    threshold: float
    bout_gap_s: float
    dead_after_s: float
    windows: bool = False
    clips: Path | None = None
    start: float | None = None
    """The timestamp of the first sample, for audio that is replayed."""


class Listener:
    def __init__(self, predictor: Predictor, options: Options, report: Report, on_bout: Report) -> None:
        self._predictor, self._options, self._report, self._on_bout = predictor, options, report, on_bout
        self._is_dead = False
        self._last_arrival = time.time()
        self._heard_until: float | None = None
        self._bout_until = -math.inf
        self._break = Break("not started")

    def run(self, receiver: Receiver) -> None:
        """Until the source ends or the receiver is stopped."""
        while not self._break.is_last:
            item = receiver.next(self._options.dead_after_s)
            if isinstance(item, Arrival):
                self._follow_stretch(receiver, item)
            else:
                self._break = item
            if self._break.is_last or self._is_dead:
                continue
            if time.time() - self._last_arrival >= self._options.dead_after_s:
                self._set_dead(self._last_arrival, self._break.reason)
            else:
                say(f"Reconnecting: {self._break.reason}")
        if self._break.error:
            raise self._break.error

    def _follow_stretch(self, receiver: Receiver, first: Arrival) -> None:
        """Each stretch of unbroken audio gets a scorer of its own, so that nothing is joined across a gap."""
        options, tape = self._options, Tape()
        start = None if options.start is None else self._heard_until or options.start
        clock, heard_s, event = StreamClock(first, start), 0.0, Message()
        for message in follow(self._predictor, self._blocks(receiver, first, clock, tape), options.threshold):
            kind, start_s, end_s = message["type"], message.pop("start_s", 0), message.pop("end_s", 0)
            if kind == "window":
                if not start_s and self._heard_until is not None:
                    self._report_gap(self._heard_until, clock.at(0))
                if message["score"] is not None:
                    heard_s = end_s
                    self._set_dead(clock.at(start_s), None)
                elif end_s - heard_s >= options.dead_after_s:
                    self._set_dead(clock.at(heard_s), "the audio is digital silence")
                if event and end_s - event["start_s"] >= LONGEST_CLIP_S:
                    self._save_clip(tape, event, event["start_s"] + LONGEST_CLIP_S)
                if options.windows:
                    self._report(
                        {"type": kind, "start": iso(clock.at(start_s)), "end": iso(clock.at(end_s)), **message}
                    )
            elif kind == "event_start":
                event = {"start_s": start_s, "start": clock.at(start_s)}
                self._report(message := {"type": kind, "start": iso(event["start"]), **message})
                if event["start"] > self._bout_until:
                    manifest = self._predictor.manifest
                    self._on_bout({**message, "type": "bout", "task": manifest.task, "version": manifest.version})
            elif kind == "event_end":
                end = event["start"] + end_s - start_s
                self._save_clip(tape, event, end_s)
                clip = {"clip": event["clip"]} if options.clips else {}
                self._report({"type": kind, "start": iso(event["start"]), "end": iso(end), **message, **clip})
                self._bout_until, event = end + options.bout_gap_s, Message()
            else:
                self._report(message)
        self._heard_until = clock.at(clock.received_s)

    def _blocks(self, receiver: Receiver, item: Arrival | Break, clock: StreamClock, tape: Tape) -> Iterator[Block]:
        """Audio that is already waiting is joined, since a long run of windows costs far less than each alone."""
        waiting, joined_from_s = list[Block](), 0.0
        while isinstance(item, Arrival):
            from_s, self._last_arrival = clock.received_s, item.at
            clock.receive(item)
            if self._options.clips:
                tape.add(from_s, item.block)
            if np.isnan(item.block.samples[:, [0, -1]]).all():  # the decoder's mark for audio that was lost
                self._report_gap(clock.at(from_s), clock.at(clock.received_s))
            waiting.append(item.block)
            if not receiver.has_more() or clock.received_s - joined_from_s >= _MOST_JOINED_S:
                yield from joined(waiting)
                waiting, joined_from_s = [], clock.received_s
            item = receiver.next(self._options.dead_after_s)
        yield from joined(waiting)
        self._break = item

    def _report_gap(self, start: float, end: float) -> None:
        self._report({"type": "gap", "start": iso(start), "end": iso(max(start, end))})

    def _set_dead(self, timestamp: float, reason: str | None) -> None:
        if reason and not self._is_dead:
            self._report({"type": "dead", "time": iso(timestamp), "reason": reason})
        elif self._is_dead and not reason:
            self._report({"type": "recovered", "time": iso(timestamp)})
        self._is_dead = bool(reason)

    def _save_clip(self, tape: Tape, event: Message, end_s: float) -> None:
        if self._options.clips and "clip" not in event:
            time_in_name = iso(event["start"])[:19].replace("-", "").replace(":", "")
            stem = self._options.clips / f"{self._predictor.manifest.task}_{time_in_name}Z"
            try:
                event["clip"] = str(tape.save(event["start_s"], end_s, stem))
            except (OSError, RuntimeError, ValueError) as error:  # a full disk must not end the listening
                event["clip"] = None
                say(f"Cannot save {stem}: {error}")


def print_events(predictor: Predictor, source: Source, options: Options, webhook_url: str | None) -> None:
    """SIGINT and SIGTERM end the listening in order: an open event is closed and its clip is saved."""
    if options.clips:
        options.clips.mkdir(parents=True, exist_ok=True)
    webhook, receiver = Webhook(webhook_url) if webhook_url else None, Receiver(source)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: receiver.stop())

    def report(message: Message) -> None:
        print(json.dumps(message), flush=True)

    try:
        Listener(predictor, options, report, webhook.send if webhook else lambda _: None).run(receiver)
    finally:
        if webhook:
            webhook.close()
