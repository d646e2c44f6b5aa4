"""Decides what is worth an alert. All that it knows is plain data, which is stored with the site's scores."""

import math
import uuid
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, Field

from earbone.result import Event, is_none
from earbone_service.live.reports import Timestamp
from earbone_service.watch.config import SiteConfig

_KEPT_EVENTS = 50
_KEPT_BOUTS = 50
_COUNTS_AGAIN_S = 10  # calls in quick succession are one long event
_FAR_STRONGER = 1.5  # in log odds
_STRONG_ENOUGH = 0.97


def _new_id() -> str:
    return str(uuid.uuid4())


class Alert(BaseModel):
    type: Literal["bout", "unconfirmed", "bout_end", "dead", "recovered"]
    site: str
    id: str = Field(default_factory=_new_id)
    """The same in every try, and after a restart."""


class StateAlert(Alert):
    time: Timestamp
    reason: str | None = Field(None, exclude_if=is_none)


class BoutAlert(Alert):
    bout: str
    """The same in every alert of one bout."""
    start: Timestamp
    end: Timestamp
    events: int
    score: float
    channel: int
    label: str
    clip: str | None
    confirmed: bool
    task: str
    version: str


class HeardEvent(Event):
    """Its times are timestamps."""

    clip: str | None = None

    @property
    def weight(self) -> int:
        return max(1, int((self.end_s - self.start_s) // _COUNTS_AGAIN_S))


class Bout(BaseModel):
    id: str = Field(default_factory=_new_id)
    start: float
    end: float
    events: int = 1
    best: HeardEvent
    told: HeardEvent | None = None
    """Its best event when it was last alerted, or when a person was asked to confirm it."""
    is_alerted: bool = False
    is_confirmed: bool = False
    is_over: bool = False


class Memory(BaseModel):
    events: list[HeardEvent] = []
    bouts: list[Bout] = []


class Alerter:
    def __init__(self, site: str, config: SiteConfig, version: str, memory: Memory) -> None:
        self._site = site
        self._config = config
        self._version = version
        self._memory = memory

    def hear(self, part: HeardEvent) -> None:
        """Some flagged windows. They may go on an event, or be heard again after a restart."""
        events = self._memory.events
        event = next((event for event in reversed(events) if event.label == part.label), None)
        if event and part.end_s <= event.end_s:
            return
        is_new = event is None or part.start_s > event.end_s
        if event is None or is_new:
            event = part
            events[:] = [*events[1 - _KEPT_EVENTS :], event]
        elif part.score > event.score:
            event.score, event.channel, event.clip = part.score, part.channel, part.clip
        event.end_s = part.end_s

        bouts = self._memory.bouts
        bout = next((bout for bout in reversed(bouts) if bout.best.label == part.label), None)
        if bout is None or (is_new and (bout.is_over or event.start_s - bout.end > self._config.bout_gap_s)):
            bouts[:] = [*bouts[1 - _KEPT_BOUTS :], Bout(start=event.start_s, end=event.end_s, best=event.model_copy())]
            return
        bout.end = event.end_s
        bout.events += is_new
        if event.score >= bout.best.score:
            bout.best = event.model_copy()

    def alerts(self, heard_until: float, confirmed: Collection[tuple[str, float]]) -> list[BoutAlert]:
        """What has become due. `confirmed` has the class and the time of each call that a person confirmed."""
        alerts = []
        for bout in self._memory.bouts:
            label = bout.best.label
            bout.is_confirmed |= any(name == label and bout.start <= time <= bout.end for name, time in confirmed)
            if bout.is_confirmed and not bout.is_alerted and self._config.confirm:
                bout.is_alerted = True
                alerts.append(self._alert("bout", bout))
                if bout.is_over:
                    alerts.append(self._alert("bout_end", bout))
            if bout.is_over:
                continue
            if self._is_news(bout, heard_until):
                bout.told = bout.best.model_copy()
                is_held = self._config.confirm and not bout.is_confirmed
                bout.is_alerted |= not is_held
                alerts.append(self._alert("unconfirmed" if is_held else "bout", bout))
            if heard_until - bout.end > max(self._config.bout_gap_s, _COUNTS_AGAIN_S):
                bout.is_over = True
                if bout.is_alerted:
                    alerts.append(self._alert("bout_end", bout))
        return alerts

    def _is_news(self, bout: Bout, heard_until: float) -> bool:
        """Enough events for a first alert. After that, a far stronger one, so that a false alarm masks no calls."""
        best = bout.best
        is_rising = heard_until <= best.end_s and best.end_s - best.start_s < _COUNTS_AGAIN_S
        if is_rising or (bout.is_confirmed and self._config.confirm):
            return False
        if bout.told is None:
            since = max(bout.start, bout.end - self._config.alert_within_s)
            recent = [event for event in self._memory.events if event.label == best.label and event.end_s >= since]
            return sum(event.weight for event in recent) >= min(self._config.alert_events, _KEPT_EVENTS)
        is_far_stronger = _log_odds(best.score) - _log_odds(bout.told.score) >= _FAR_STRONGER
        return bout.told.score < _STRONG_ENOUGH and is_far_stronger

    def _alert(self, kind: Literal["bout", "unconfirmed", "bout_end"], bout: Bout) -> BoutAlert:
        return BoutAlert(
            type=kind,
            site=self._site,
            bout=bout.id,
            start=bout.start,
            end=bout.end,
            events=bout.events,
            confirmed=bout.is_confirmed,
            task=self._config.task,
            version=self._version,
            **bout.best.model_dump(include={"score", "channel", "label", "clip"}),
        )


def _log_odds(score: float) -> float:
    return math.log((score + 1e-6) / (1 - score + 1e-6))
