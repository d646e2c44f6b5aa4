"""A result with its spectrogram, from one pass over the audio."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import BaseModel

from earbone.audio.blocks import Block, Limits
from earbone.audio.intake import Intake
from earbone.parts import Floats
from earbone.predictor import Predictor
from earbone.result import Notice, Result
from earbone.scoring.events import Track, extend_events
from earbone.scoring.windows import ScoredWindows
from earbone.target import Classes
from earbone_service.pages.spectrogram import Picture, Spectrogram


class Scored(BaseModel):
    result: Result
    """With its windows."""
    window_channels: list[int]
    """The best one of each window, in a task with events."""

    def at(self, threshold: float, target: Classes) -> Result:
        """What this audio would have given at another threshold."""
        result, windows = self.result, self.result.windows or []
        rows = [(w.start_s, w.end_s, w.score, c) for w, c in zip(windows, self.window_channels, strict=False)]
        start_s, end_s, scores, channels = np.array(rows, float).reshape(-1, 4).T
        events = extend_events([], Track(start_s, end_s, scores, channels.astype(int)), threshold)
        label = target.labels[int(result.score >= threshold)]
        return result.model_copy(update={"threshold": threshold, "label": label, "events": events, "windows": None})


class View(Scored):
    picture: Picture


class _WatchedIntake(Intake):
    def __init__(self, sample_rate: int, limits: Limits | None) -> None:
        super().__init__(sample_rate, limits)
        self.spectrogram = Spectrogram(sample_rate)

    def conform(self, blocks: Iterable[Block | Notice]) -> Iterator[Floats]:
        for piece in super().conform(blocks):
            self.spectrogram.add(piece)
            yield piece


def view_of(
    predictor: Predictor,
    blocks: Iterable[Block | Notice],
    threshold: float | None = None,
    limits: Limits | None = None,
    threads: int = 1,
) -> View:
    model = predictor.manifest.model
    intake, channels = _WatchedIntake(model.embedder.grid.sample_rate, limits), list[int]()

    def runs() -> Iterator[ScoredWindows]:
        for scored in predictor.score(intake, blocks, threads=threads):
            channels.extend(scored.track(model.target).channels.tolist() if model.scope == "events" else [])
            yield scored

    result = predictor.result(intake, runs(), threshold, windows=True)
    return View(result=result, window_channels=channels, picture=intake.spectrogram.picture())
