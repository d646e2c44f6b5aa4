"""A result, with all that is needed to show it and to decide it again."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, PlainSerializer, PlainValidator

from earbone.audio.blocks import Block, Limits
from earbone.audio.health import Health
from earbone.bundle.manifest import Manifest
from earbone.detection.events import find_events
from earbone.detection.track import Track
from earbone.parts import Floats
from earbone.predictor import Predictor
from earbone.result import AudioSummary, Notice, Result
from earbone.scoring.summary import RecordingScores, Summary, result_of

# Nested lists in JSON, with null for NaN.
_Numbers = Annotated[
    NDArray[Any], PlainValidator(lambda lists: np.array(lists, float)), PlainSerializer(np.ndarray.tolist)
]


class ViewScores(BaseModel):
    """All that a result is made from. The page sends it back, to have the result at another threshold."""

    fused: _Numbers
    subsystems: dict[str, _Numbers]
    channels: _Numbers
    track: tuple[_Numbers, _Numbers, _Numbers, _Numbers] | None
    """Its starts, ends, scores and channels, in a task with events."""
    audio: AudioSummary
    notices: list[Notice]

    def result(self, manifest: Manifest) -> Result:
        target = manifest.model.event_target
        events = []
        if self.track and target:
            start_s, end_s, window_scores, channels = self.track
            events = find_events(Track(start_s, end_s, window_scores, channels.astype(int)), target)
        scores = RecordingScores(self.fused, self.subsystems, self.channels)
        return result_of(manifest, scores, events, self.audio, self.notices)


class View(BaseModel):
    result: Result
    """With its windows."""
    scores: ViewScores


def view_of(
    predictor: Predictor,
    blocks: Iterable[Block | Notice],
    tap: Callable[[Floats], None],
    limits: Limits | None = None,
    threads: int = 1,
) -> View:
    """`tap` is shown the audio as the model hears it."""
    model = predictor.manifest.model
    health = Health()
    summary = Summary(model, keep_windows=True)
    tracks = []
    for scored in predictor.score(blocks, health, limits=limits, threads=threads, tap=tap):
        summary.add(scored)
        if model.event_target:
            tracks.append(scored.track(model.event_target))
    result = summary.result(predictor.manifest, health.summary(), predictor.notices(health))

    recording = summary.scores()
    track = Track.concatenate(tracks) if tracks else None
    scores = ViewScores(
        fused=recording.fused,
        subsystems=recording.subsystems,
        channels=recording.channels,
        track=(track.start_s, track.end_s, track.scores, track.channels) if track else None,
        audio=result.audio,
        notices=result.notices,
    )
    return View(result=result, scores=scores)
