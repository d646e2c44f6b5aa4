"""What live scoring says, as the WebSocket sends it. Times are in seconds from the first sample."""

from typing import Literal

from pydantic import BaseModel, Field

from earbone.result import Notice, is_none


class Ready(BaseModel):
    type: Literal["ready"] = "ready"
    task: str
    version: str
    threshold: float | None
    """Null if each class has its own."""
    thresholds: dict[str, float]


class Window(BaseModel):
    type: Literal["window"] = "window"
    start_s: float
    end_s: float
    score: float | None = None
    """Of the class that scores highest. Null if the window was not analysed."""
    channel: int | None = None
    probabilities: dict[str, float] | None = Field(None, exclude_if=is_none)


class EventStart(BaseModel):
    type: Literal["event_start"] = "event_start"
    start_s: float
    score: float
    channel: int
    label: str


class EventEnd(BaseModel):
    type: Literal["event_end"] = "event_end"
    start_s: float
    end_s: float
    score: float
    channel: int
    label: str


class NoticeMessage(BaseModel):
    type: Literal["notice"] = "notice"
    code: str
    message: str


class Refusal(BaseModel):
    type: Literal["error"] = "error"
    error: Notice


Message = Window | EventStart | EventEnd | NoticeMessage
