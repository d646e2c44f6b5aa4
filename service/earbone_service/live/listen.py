"""`earbone listen`: reports a live source's events in UTC."""

import json
import signal
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from earbone.audio.blocks import Block
from earbone.detection.bouts import BoutGrouper
from earbone.predictor import Predictor
from earbone.progress import say
from earbone.result import Event
from earbone_service.live import reports
from earbone_service.live.clips import LONGEST_CLIP_S, RingBuffer, clip_stem, save_clip
from earbone_service.live.connection import Source
from earbone_service.live.messages import EventEnd, EventStart, Message, NoticeMessage, Window
from earbone_service.live.receiver import Receiver, StreamClock
from earbone_service.live.reports import BoutAlert, Report
from earbone_service.live.stretches import Follower
from earbone_service.live.webhook import BoutPoster, Webhook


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


class Listener(Follower):
    def __init__(
        self,
        predictor: Predictor,
        options: Options,
        report: Callable[[Report], None],
        alert: Callable[[BoutAlert], None],
    ) -> None:
        super().__init__(predictor, options.dead_after_s, options.start)
        self._options = options
        self._report = report
        self._alert = alert
        self._bouts = BoutGrouper[Event](options.bout_gap_s)  # of events whose times are timestamps
        self._audio = RingBuffer()
        self._open_events: dict[str, _OpenEvent] = {}

    def on_state(self, report: Report) -> None:
        self._report(report)

    def on_stretch(self, clock: StreamClock) -> None:
        self._audio = RingBuffer()

    def on_audio(self, start_s: float, block: Block) -> None:
        if self._options.clips:
            self._audio.add(start_s, block)

    def on_break(self, reason: str | None) -> None:
        if reason:
            say(f"Reconnecting: {reason}")

    def on_message(self, message: Message, clock: StreamClock) -> None:
        match message:
            case Window():
                self._on_window(message, clock)
            case EventStart():
                self._on_event_start(message, clock)
            case EventEnd():
                self._on_event_end(message)
            case NoticeMessage():
                self._report(message)

    def _on_window(self, window: Window, clock: StreamClock) -> None:
        for event in self._open_events.values():
            if window.end_s - event.start_s >= LONGEST_CLIP_S:
                self._save_clip(event, event.start_s + LONGEST_CLIP_S)
        if self._options.windows:
            report = reports.WindowReport(
                start=clock.at(window.start_s),
                end=clock.at(window.end_s),
                score=window.score,
                channel=window.channel,
                probabilities=window.probabilities,
            )
            self._report(report)

    def _on_event_start(self, message: EventStart, clock: StreamClock) -> None:
        start = clock.at(message.start_s)
        self._open_events[message.label] = _OpenEvent(message.start_s, start)
        found = message.model_dump(include={"score", "channel", "label"})
        self._report(reports.EventStartReport(start=start, **found))
        if self._bouts.starts_bout(Event(start_s=start, end_s=start, **found)):
            manifest = self.predictor.manifest
            alert = BoutAlert(start=start, task=manifest.task, version=manifest.version, id=str(uuid.uuid4()), **found)
            self._alert(alert)

    def _on_event_end(self, message: EventEnd) -> None:
        event = self._open_events.pop(message.label)
        start = event.timestamp
        end = start + message.end_s - message.start_s
        found = message.model_dump(include={"score", "channel", "label"})
        self._bouts.add(Event(start_s=start, end_s=end, **found))
        if self._options.clips:
            self._save_clip(event, message.end_s)
            self._report(reports.EventClipReport(start=start, end=end, clip=event.clip, **found))
        else:
            self._report(reports.EventEndReport(start=start, end=end, **found))

    def _save_clip(self, event: _OpenEvent, end_s: float) -> None:
        if self._options.clips and not event.clip_tried:
            stem = self._options.clips / clip_stem(self.predictor.manifest.task, event.timestamp)
            event.clip = save_clip(self._audio, event.start_s, end_s, stem)
            event.clip_tried = True


def print_events(predictor: Predictor, source: Source, options: Options, webhook_url: str | None) -> None:
    """SIGINT and SIGTERM end the listening in order: open events are closed and their clips are saved."""
    predictor.require_events()
    if options.clips:
        options.clips.mkdir(parents=True, exist_ok=True)
    webhook = BoutPoster(Webhook(webhook_url)) if webhook_url else None
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())

    def report(line: Report) -> None:
        print(json.dumps(line.model_dump()), flush=True)

    def alert(bout: BoutAlert) -> None:
        if webhook:
            webhook.send(bout)

    try:
        Listener(predictor, options, report, alert).run(Receiver(source, stopping))
    finally:
        if webhook:
            webhook.close()
