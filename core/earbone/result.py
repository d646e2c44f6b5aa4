"""What a prediction returns, the same through Python, the command line and HTTP."""

from pydantic import BaseModel, Field

_NOTICE_CODES = (
    *("dead_channel", "silence", "unreadable", "clipping", "low_sample_rate", "truncated", "header_repaired"),
    *("damaged", "other_tracks", "garbled", "channel_count", "little_speech", "noisy"),
    *("synthetic_training_data", "not_an_assessment"),
)


def is_none(value: object) -> bool:
    return value is None


class SubsystemScore(BaseModel):
    score: float = Field(description="On the same scale as the fused score.")
    weight: float = Field(description="Its share in the fusion. The weights add up to 1.")


class ChannelScore(BaseModel):
    channel: int = Field(description="Counted from 1.")
    score: float | None = Field(description="Null if the channel had nothing to analyse.")


class Event(BaseModel):
    start_s: float
    end_s: float
    score: float = Field(description="That of the event's best window.")
    channel: int = Field(description="The channel on which it scored highest.")
    label: str = Field(description="Its class. Events of different classes may overlap.")


class WindowScore(BaseModel):
    start_s: float
    end_s: float
    score: float | None = Field(description="Null if the window was not analysed.")
    probabilities: dict[str, float] | None = Field(
        None, exclude_if=is_none, description="Every class's, if the result has `probabilities`."
    )


class AudioSummary(BaseModel):
    duration_s: float
    analysed_s: float = Field(description="The duration less silence, gaps and unreadable stretches.")
    speech_s: float | None = Field(
        None, exclude_if=is_none, description="Only for a speech task: the voice, with its short pauses."
    )
    sample_rate: int
    channels: int


class Notice(BaseModel):
    code: str
    message: str


class Result(BaseModel):
    task: str
    version: str
    score: float = Field(
        description="The fused score: the probability of the positive class, the probability of "
        "`label` if there are more than two classes, or a value on the task's scale. "
        "For a task with events it is that of the best window and channel."
    )
    label: str | None = Field(description="Null if the task predicts a value.")
    threshold: float | None = Field(description="That of `score`. Null for a value, or for one of many classes.")
    thresholds: dict[str, float] | None = Field(
        None, exclude_if=is_none, description="Every class's. Only for events of many classes."
    )
    probabilities: dict[str, float] | None = Field(
        None, exclude_if=is_none, description="Only with many classes. For events, those of each class's best window."
    )
    subsystems: dict[str, SubsystemScore]
    channels: list[ChannelScore]
    events: list[Event] = Field(description="Empty for a task that scores whole clips.")
    windows: list[WindowScore] | None = Field(None, exclude_if=is_none, description="Only on request.")
    audio: AudioSummary
    notices: list[Notice] = Field(description=f"Their codes: {', '.join(f'`{code}`' for code in _NOTICE_CODES)}.")
