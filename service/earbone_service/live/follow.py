"""Turns an unbroken stream of blocks into messages, each as soon as it is certain."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from earbone.audio.blocks import Block, Limits
from earbone.audio.health import Health
from earbone.detection.events import EventDetector
from earbone.detection.track import Track
from earbone.errors import AudioError
from earbone.predictor import Predictor
from earbone.result import Event, Notice
from earbone.scoring.windows import ScoredWindows
from earbone.target import EventTarget
from earbone_service.live.messages import EventEnd, EventStart, Message, NoticeMessage, Window

_NOTICES_EVERY_S = 10
_SAID_BY_NULL_WINDOWS = ("too_short", "nothing_to_analyse")


def follow(
    predictor: Predictor,
    blocks: Iterable[Block | Notice],
    limits: Limits | None = None,
    tap: Callable[[ScoredWindows], None] | None = None,
) -> Iterator[Message]:
    """Each kind of notice is given once."""
    target = predictor.require_events()
    detector = EventDetector(target)
    health = Health()
    told: set[str] = set()
    try:
        for scored in predictor.score(blocks, health, limits=limits, eager=True):
            if tap:
                tap(scored)
            if (scored.start_s % _NOTICES_EVERY_S == 0).any():
                yield from _new_notices(predictor.notices(health), told)
            for window in scored.track(target).each_window():
                yield _window_message(window, target)
                ended, started = detector.add(window)
                yield from map(_end_message, ended)
                yield from map(_start_message, started)
    except AudioError as error:
        if error.code not in _SAID_BY_NULL_WINDOWS:
            yield from map(_end_message, detector.finish())
            raise
    yield from map(_end_message, detector.finish())
    if health.duration_s:
        yield from _new_notices(predictor.notices(health), told)


def _new_notices(notices: Iterable[Notice], told: set[str]) -> Iterator[NoticeMessage]:
    for notice in notices:
        if notice.code not in told:
            told.add(notice.code)
            yield NoticeMessage(code=notice.code, message=notice.message)


def _window_message(window: Track, target: EventTarget) -> Window:
    message = Window(start_s=window.start_s.item(), end_s=window.end_s.item())
    (scores,) = window.scores
    highest = scores.argmax()
    if not np.isnan(scores[highest]):
        message.score = scores.item(highest)
        message.channel = window.channels.item(highest)
        message.probabilities = target.probabilities(scores)
    return message


def _start_message(event: Event) -> EventStart:
    return EventStart(start_s=event.start_s, score=event.score, channel=event.channel, label=event.label)


def _end_message(event: Event) -> EventEnd:
    return EventEnd(**event.model_dump())
