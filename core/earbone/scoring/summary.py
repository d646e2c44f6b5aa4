"""Reduces the windows of a recording to its result, in memory that does not grow with its length."""

from dataclasses import dataclass

import numpy as np

from earbone.model import Model, Scope
from earbone.parts import Floats
from earbone.result import AudioSummary, ChannelScore, Event, Notice, Result, SubsystemScore, WindowScore
from earbone.scoring.events import extend_events
from earbone.scoring.windows import ScoredWindows
from earbone.target import Classes, Scores


@dataclass(frozen=True)
class Pooled:
    """Outputs (..., 1 + subsystems, outputs), the fused ones first, and the seconds behind them."""

    outputs: Floats
    seconds: Floats

    def reduce(self, scope: Scope) -> "Pooled":
        """Over the first axis: the best entry for events, and the mean by duration for a clip."""
        seconds = self.seconds.sum(axis=0)
        if scope == "events":
            fused = np.where(self.seconds > 0, self.outputs[..., 0, 0], -np.inf)
            best = fused.argmax(axis=0)[None, ..., None, None]
            return Pooled(np.take_along_axis(self.outputs, best, axis=0)[0], seconds)
        weights = self.seconds[..., None, None]
        total = np.where(weights > 0, self.outputs * weights, 0).sum(axis=0)
        return Pooled(total / np.where(seconds > 0, seconds, np.nan)[..., None, None], seconds)

    def beside(self, later: "Pooled") -> "Pooled":
        """Two sets of channels stacked, of which the later may have more."""
        outputs = np.full((2, *later.outputs.shape), np.nan, np.float32)
        seconds = np.zeros((2, *later.seconds.shape), np.float32)
        for index, part in enumerate((self, later)):
            outputs[index, : len(part.seconds)] = part.outputs
            seconds[index, : len(part.seconds)] = part.seconds
        return Pooled(outputs, seconds)


def _optional(score: float) -> float | None:
    return None if np.isnan(score) else float(score)


class Summary:
    def __init__(self, model: Model, threshold: float | None, *, keep_windows: bool) -> None:
        self._model = model
        self._threshold = threshold
        self._events: list[Event] = []
        self._windows: list[WindowScore] | None = [] if keep_windows else None
        self._window_scores: list[list[float]] = []
        self._channels: Pooled | None = None

    def add(self, windows: ScoredWindows) -> None:
        scope, target = self._model.scope, self._model.target
        outputs = np.stack([windows.fused, *windows.subsystems.values()], axis=-2)
        channels = Pooled(outputs.swapaxes(0, 1), windows.analysed_s.T).reduce(scope)
        self._channels = self._channels.beside(channels).reduce(scope) if self._channels else channels
        if scope == "events" and self._threshold is not None:
            extend_events(self._events, windows.track(target), self._threshold)
        if self._windows is not None:
            fused = Pooled(outputs, windows.analysed_s).reduce(scope).outputs[:, 0]
            self._window_scores += target.scores(fused).tolist()
            spans = zip(windows.start_s.tolist(), windows.end_s.tolist(), strict=True)
            self._windows += [WindowScore(start_s=start, end_s=end, score=None) for start, end in spans]

    def scores(self) -> Scores:
        """(1 + subsystems, outputs) for the whole recording, the fused ones first."""
        assert self._channels is not None
        return self._model.target.scores(self._channels.reduce(self._model.scope).outputs)

    def result(self, task: str, version: str, audio: AudioSummary, notices: list[Notice]) -> Result:
        assert self._channels is not None
        target, fusion = self._model.target, self._model.fusion
        fused, *subsystems = self.scores()
        column = int(fused.argmax())  # with many classes, every score is that of the winning class
        label, probabilities = None, None
        if isinstance(target, Classes) and self._threshold is not None:
            label = target.labels[int(fused[0] >= self._threshold)]
        elif isinstance(target, Classes):
            label = target.labels[column]
            probabilities = dict(zip(target.labels, fused.tolist(), strict=True))
        for window, scores in zip(self._windows or [], self._window_scores, strict=True):
            window.score = _optional(scores[column])
        return Result(
            task=task,
            version=version,
            score=fused[column],
            label=label,
            threshold=self._threshold,
            probabilities=probabilities,
            subsystems={
                name: SubsystemScore(score=scores[column], weight=fusion.weights[name])
                for name, scores in zip(fusion.calibrations, subsystems, strict=True)
            },
            channels=[
                ChannelScore(channel=channel, score=_optional(scores[column]))
                for channel, scores in enumerate(target.scores(self._channels.outputs[:, 0]), start=1)
            ],
            events=self._events,
            windows=self._windows,
            audio=audio,
            notices=notices,
        )
