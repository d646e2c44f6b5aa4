"""`earbone listen`: follows a source through its breaks, and reports in UTC."""

import json
import signal
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from earbone.audio.blocks import Block, joined
from earbone.detection.bouts import BoutGrouper
from earbone.predictor import Predictor
from earbone.progress import say
from earbone.result import Event
from earbone_service.live import reports
from earbone_service.live.clips import LONGEST_CLIP_S, RingBuffer, clip_stem, save_clip
from earbone_service.live.follow import follow
from earbone_service.live.messages import EventEnd, EventStart, NoticeMessage, Window
from earbone_service.live.receiver import Arrival, Break, Receiver, StreamClock
from earbone_service.live.reports import BoutAlert, Report
from earbone_service.live.sources import Source
from earbone_service.live.webhook import Webhook

_MOST_JOINED_S = 15  # well within what the ring buffer holds beyond the longest clip


@dataclass(frozen=True)
class Options:
    bout_gap_s: float
    dead_after_s: float
    windows: bool = False
    clips: Path | None = None
    start: float | None = None
    """The timestamp of the first sample, for audio that is replayed."""


@dataclass
class _OpenEvent:
    start_s: float
    timestamp: float
    clip_tried: bool = False
    clip: str | None = None


class _Stretch:
    """Audio with no break in it. Each stretch is scored by itself, so that nothing is joined across a gap."""

    def __init__(self, clock: StreamClock) -> None:
        self.clock = clock
        self.audio = RingBuffer()
        self.open_events: dict[str, _OpenEvent] = {}
        self.sound_until_s = 0.0


class Listener:
    def __init__(
        self,
        predictor: Predictor,
        options: Options,
        report: Callable[[Report], None],
        alert: Callable[[BoutAlert], None],
    ) -> None:
        self._predictor = predictor
        self._options = options
        self._report = report
        self._alert = alert
        self._bouts = BoutGrouper[Event](options.bout_gap_s)  # of events whose times are timestamps
        self._is_dead = False
        self._last_arrival = time.time()
        self._heard_until: float | None = None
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
        start = self._options.start
        if start is not None and self._heard_until is not None:
            start = self._heard_until
        stretch = _Stretch(StreamClock(first, start))
        for message in follow(self._predictor, self._blocks(receiver, first, stretch)):
            match message:
                case Window():
                    self._on_window(message, stretch)
                case EventStart():
                    self._on_event_start(message, stretch)
                case EventEnd():
                    self._on_event_end(message, stretch)
                case NoticeMessage():
                    self._report(message)
        self._heard_until = stretch.clock.at(stretch.clock.received_s)

    def _blocks(self, receiver: Receiver, item: Arrival | Break, stretch: _Stretch) -> Iterator[Block]:
        """Audio that is already waiting is joined, since a long run of windows costs far less than each alone."""
        clock = stretch.clock
        waiting: list[Block] = []
        waiting_from_s = 0.0
        while isinstance(item, Arrival):
            from_s = clock.received_s
            self._last_arrival = item.at
            clock.receive(item)
            if self._options.clips:
                stretch.audio.add(from_s, item.block)
            if item.block.is_gap:
                self._report_gap(clock.at(from_s), clock.at(clock.received_s))
            waiting.append(item.block)
            if not receiver.has_more() or clock.received_s - waiting_from_s >= _MOST_JOINED_S:
                yield from joined(waiting)
                waiting = []
                waiting_from_s = clock.received_s
            item = receiver.next(self._options.dead_after_s)
        yield from joined(waiting)
        self._break = item

    def _on_window(self, window: Window, stretch: _Stretch) -> None:
        clock = stretch.clock
        if window.start_s == 0 and self._heard_until is not None:
            self._report_gap(self._heard_until, clock.at(0))
        if window.score is not None:
            stretch.sound_until_s = window.end_s
            self._set_recovered(clock.at(window.start_s))
        elif window.end_s - stretch.sound_until_s >= self._options.dead_after_s:
            self._set_dead(clock.at(stretch.sound_until_s), "the audio is digital silence")
        for event in stretch.open_events.values():
            if window.end_s - event.start_s >= LONGEST_CLIP_S:
                self._save_clip(event, event.start_s + LONGEST_CLIP_S, stretch)
        if self._options.windows:
            report = reports.WindowReport(
                start=clock.at(window.start_s),
                end=clock.at(window.end_s),
                score=window.score,
                channel=window.channel,
                probabilities=window.probabilities,
            )
            self._report(report)

    def _on_event_start(self, message: EventStart, stretch: _Stretch) -> None:
        start = stretch.clock.at(message.start_s)
        stretch.open_events[message.label] = _OpenEvent(message.start_s, start)
        found = message.model_dump(include={"score", "channel", "label"})
        self._report(reports.EventStartReport(start=start, **found))
        if self._bouts.starts_bout(Event(start_s=start, end_s=start, **found)):
            manifest = self._predictor.manifest
            alert = BoutAlert(start=start, task=manifest.task, version=manifest.version, id=str(uuid.uuid4()), **found)
            self._alert(alert)

    def _on_event_end(self, message: EventEnd, stretch: _Stretch) -> None:
        event = stretch.open_events.pop(message.label)
        start = event.timestamp
        end = start + message.end_s - message.start_s
        found = message.model_dump(include={"score", "channel", "label"})
        self._bouts.add(Event(start_s=start, end_s=end, **found))
        if self._options.clips:
            self._save_clip(event, message.end_s, stretch)
            self._report(reports.EventClipReport(start=start, end=end, clip=event.clip, **found))
        else:
            self._report(reports.EventEndReport(start=start, end=end, **found))

    def _save_clip(self, event: _OpenEvent, end_s: float, stretch: _Stretch) -> None:
        if self._options.clips and not event.clip_tried:
            stem = self._options.clips / clip_stem(self._predictor.manifest.task, event.timestamp)
            event.clip = save_clip(stretch.audio, event.start_s, end_s, stem)
            event.clip_tried = True

    def _report_gap(self, start: float, end: float) -> None:
        self._report(reports.Gap(start=start, end=max(start, end)))

    def _set_dead(self, timestamp: float, reason: str) -> None:
        if not self._is_dead:
            self._report(reports.Dead(time=timestamp, reason=reason))
        self._is_dead = True

    def _set_recovered(self, timestamp: float) -> None:
        if self._is_dead:
            self._report(reports.Recovered(time=timestamp))
        self._is_dead = False


def print_events(predictor: Predictor, source: Source, options: Options, webhook_url: str | None) -> None:
    """SIGINT and SIGTERM end the listening in order: open events are closed and their clips are saved."""
    predictor.require_events()
    if options.clips:
        options.clips.mkdir(parents=True, exist_ok=True)
    webhook = Webhook(webhook_url) if webhook_url else None
    receiver = Receiver(source)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: receiver.stop())

    def report(line: Report) -> None:
        print(json.dumps(line.model_dump()), flush=True)

    def alert(bout: BoutAlert) -> None:
        if webhook:
            webhook.send(bout)

    try:
        Listener(predictor, options, report, alert).run(receiver)
    finally:
        if webhook:
            webhook.close()
