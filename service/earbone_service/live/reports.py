"""What `earbone listen` prints and posts. Times are UTC."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer

from earbone.result import is_none
from earbone_service.live.messages import NoticeMessage
from earbone_service.timeline.clock import iso

Timestamp = Annotated[float, PlainSerializer(iso)]


class WindowReport(BaseModel):
    type: Literal["window"] = "window"
    start: Timestamp
    end: Timestamp
    score: float | None
    channel: int | None
    probabilities: dict[str, float] | None = Field(exclude_if=is_none)


class EventStartReport(BaseModel):
    type: Literal["event_start"] = "event_start"
    start: Timestamp
    score: float
    channel: int
    label: str


class EventEndReport(BaseModel):
    type: Literal["event_end"] = "event_end"
    start: Timestamp
    end: Timestamp
    score: float
    channel: int
    label: str


class EventClipReport(EventEndReport):
    clip: str | None
    """Null if it could not be saved."""


class Gap(BaseModel):
    type: Literal["gap"] = "gap"
    start: Timestamp
    end: Timestamp


class Dead(BaseModel):
    type: Literal["dead"] = "dead"
    time: Timestamp
    reason: str


class Recovered(BaseModel):
    type: Literal["recovered"] = "recovered"
    time: Timestamp


class BoutAlert(BaseModel):
    type: Literal["bout"] = "bout"
    start: Timestamp
    score: float
    channel: int
    label: str
    task: str
    version: str
    id: str
    """The same in every try, so that a receiver can drop repeats."""


Report = WindowReport | EventStartReport | EventEndReport | Gap | Dead | Recovered | NoticeMessage
