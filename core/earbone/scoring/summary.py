"""Reduces the windows of a recording to its result, in memory that does not grow with its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbone.bundle.manifest import Manifest
from earbone.detection.events import EventDetector, in_order
from earbone.model import Model
from earbone.result import AudioSummary, ChannelScore, Event, Notice, Result, SubsystemScore, WindowScore
from earbone.scoring.pooling import Pooled
from earbone.scoring.windows import ScoredWindows
from earbone.target import MultiLabel, Scores


@dataclass(frozen=True)
class RecordingScores:
    """Each output's score for a whole recording. No threshold has a part in them."""

    fused: Scores
    """(outputs,)"""
    subsystems: dict[str, Scores]
    channels: Scores
    """(channels, outputs), fused. NaN for a channel with nothing to analyse."""


class Summary:
    def __init__(self, model: Model, *, keep_windows: bool = False) -> None:
        self._model = model
        self._detector = EventDetector(model.event_target) if model.event_target else None
        self._events: list[Event] = []
        self._keep_windows = keep_windows
        self._spans: list[tuple[float, float]] = []
        self._window_scores: list[Scores] = []
        self._channels: Pooled | None = None

    def add(self, windows: ScoredWindows) -> None:
        scope = self._model.scope
        target = self._model.target
        outputs = np.stack([windows.fused, *windows.subsystems.values()], axis=-2)

        channels = Pooled(outputs.swapaxes(0, 1), windows.analysed_s.T).reduce(scope)
        if self._channels:
            channels = self._channels.stack(channels).reduce(scope)
        self._channels = channels

        if self._detector:
            self._events += self._detector.add(windows.track(target)).ended
        if self._keep_windows:
            over_channels = Pooled(windows.fused[..., None, :], windows.analysed_s).reduce(scope)
            self._window_scores.append(target.scores(over_channels.outputs[:, 0]))
            self._spans += zip(windows.start_s.tolist(), windows.end_s.tolist(), strict=True)

    def scores(self) -> RecordingScores:
        assert self._channels is not None
        target = self._model.target
        fused, *subsystems = target.scores(self._channels.reduce(self._model.scope).outputs)
        return RecordingScores(
            fused=fused,
            subsystems=dict(zip(self._model.fusion.calibrations, subsystems, strict=True)),
            channels=target.scores(self._channels.outputs[:, 0]),
        )

    def result(self, manifest: Manifest, audio: AudioSummary, notices: list[Notice]) -> Result:
        if self._detector:
            self._events += self._detector.finish()
        scores = self.scores()
        result = result_of(manifest, scores, in_order(self._events), audio, notices)
        if self._keep_windows:
            result.windows = self._windows(scores)
        return result

    def _windows(self, recording: RecordingScores) -> list[WindowScore]:
        target = self._model.target
        by_output = np.concatenate(self._window_scores)
        reported = target.window_scores(by_output, target.decide(recording.fused)).tolist()
        windows = []
        for (start_s, end_s), score, scores in zip(self._spans, reported, by_output, strict=True):
            if math.isnan(score):
                windows.append(WindowScore(start_s=start_s, end_s=end_s, score=None))
            else:
                probabilities = target.probabilities(scores)
                windows.append(WindowScore(start_s=start_s, end_s=end_s, score=score, probabilities=probabilities))
        return windows


def result_of(
    manifest: Manifest, scores: RecordingScores, events: Sequence[Event], audio: AudioSummary, notices: list[Notice]
) -> Result:
    """Its score, its subsystems and its channels are all of the class that the target decides on."""
    target = manifest.model.target
    weights = manifest.model.fusion.weights
    label, column, threshold = target.decide(scores.fused)
    subsystems = {
        name: SubsystemScore(score=own[column], weight=weights[name]) for name, own in scores.subsystems.items()
    }
    channels = [
        ChannelScore(channel=channel, score=None if math.isnan(score) else score)
        for channel, score in enumerate(scores.channels[:, column].tolist(), start=1)
    ]
    return Result(
        task=manifest.task,
        version=manifest.version,
        score=scores.fused[column],
        label=label,
        threshold=threshold,
        thresholds=target.class_thresholds if isinstance(target, MultiLabel) else None,
        probabilities=target.probabilities(scores.fused),
        subsystems=subsystems,
        channels=channels,
        events=list(events),
        audio=audio,
        notices=notices,
    )
