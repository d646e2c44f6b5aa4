"""Turns an unbroken stream of blocks into messages, each as soon as it is certain."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from earbone.audio.blocks import Block, Limits
from earbone.errors import AudioError
from earbone.predictor import Predictor
from earbone.result import Event, Notice
from earbone.scoring.events import Track, extend_events

Message = dict[str, Any]

_NOTICES_EVERY_S = 10


def follow(
    predictor: Predictor, blocks: Iterable[Block | Notice], threshold: float, limits: Limits | None = None
) -> Iterator[Message]:
    """`window`, `event_start`, `event_end` and `notice`, with times in seconds from the first sample.

    Each kind of notice is given once.
    """
    intake, open_events, told = predictor.intake(limits), list[Event](), set[str]()

    def new_notices() -> Iterator[Message]:
        for notice in predictor.notices(intake):
            if notice.code not in told:
                told.add(notice.code)
                yield {"type": "notice", **notice.model_dump()}

    try:
        for scored in predictor.score(intake, blocks, eager=True):
            if not (scored.start_s % _NOTICES_EVERY_S).all():
                yield from new_notices()
            track = scored.track(predictor.manifest.model.target)
            for index in range(len(track.scores)):
                yield from _step(Track._make(column[index : index + 1] for column in track), open_events, threshold)
    except AudioError as error:
        if error.code not in ("too_short", "nothing_to_analyse"):  # null windows have said that already
            yield from _ended(open_events)
            raise
    yield from _ended(open_events)


def _step(window: Track, open_events: list[Event], threshold: float) -> Iterator[Message]:
    start_s, end_s, score, channel = (column.item() for column in window)
    heard = {"score": None, "channel": None} if np.isnan(score) else {"score": score, "channel": channel}
    yield {"type": "window", "start_s": start_s, "end_s": end_s, **heard}
    if open_events and (start_s > open_events[0].end_s or (start_s == open_events[0].end_s and not score >= threshold)):
        yield from _ended(open_events)
    if not open_events and extend_events(open_events, window, threshold):
        yield {"type": "event_start", "start_s": start_s, **heard}
    extend_events(open_events, window, threshold)


def _ended(open_events: list[Event]) -> Iterator[Message]:
    while open_events:
        yield {"type": "event_end", **open_events.pop().model_dump()}
