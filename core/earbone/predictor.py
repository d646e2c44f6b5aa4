"""The Python API: a loaded bundle that scores files, samples and streams of blocks."""

from collections.abc import Iterable, Iterator
from functools import partial
from os import PathLike
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from earbone.audio.blocks import Block, Limits, blocks_of
from earbone.audio.decode import decode
from earbone.audio.intake import Intake
from earbone.bundle.manifest import Manifest
from earbone.errors import ParameterError
from earbone.parallel import ordered_map
from earbone.result import Notice, Result
from earbone.scoring.runs import cut_runs
from earbone.scoring.summary import Summary
from earbone.scoring.windows import ScoredWindows, score_run


class Predictor:
    """Safe to share between threads."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest

    def predict(
        self,
        audio: str | PathLike[str] | BinaryIO | ArrayLike,
        sample_rate: int | None = None,
        *,
        threshold: float | None = None,
        windows: bool = False,
        threads: int = 1,
    ) -> Result:
        """Score a path, an open binary file, or samples at `sample_rate`.

        Samples are (samples,) or have two axes, of which the shorter is the channels.
        """
        if isinstance(audio, str | PathLike) or hasattr(audio, "read"):
            if sample_rate is not None:
                raise ParameterError("invalid_parameter", "A file states its own rate: leave out sample_rate.")
            blocks = decode(audio)  # type: ignore[arg-type]
        elif sample_rate is None:
            raise ParameterError("invalid_parameter", "Samples need their rate: predict(samples, sample_rate).")
        else:
            blocks = blocks_of(np.asarray(audio), sample_rate)
        return self.predict_blocks(blocks, threshold=threshold, windows=windows, threads=threads)

    def predict_blocks(
        self,
        blocks: Iterable[Block | Notice],
        *,
        threshold: float | None = None,
        windows: bool = False,
        threads: int = 1,
        limits: Limits | None = None,
    ) -> Result:
        """Score audio that comes in blocks of any size. Notices among them join the result's."""
        intake = self.intake(limits)
        return self.result(intake, self.score(intake, blocks, threads=threads), threshold, windows=windows)

    def result(
        self, intake: Intake, runs: Iterable[ScoredWindows], threshold: float | None, *, windows: bool
    ) -> Result:
        summary = Summary(self.manifest.model, self.checked_threshold(threshold), keep_windows=windows)
        for scored in runs:
            summary.add(scored)
        return summary.result(self.manifest.task, self.manifest.version, intake.health.summary(), self.notices(intake))

    def intake(self, limits: Limits | None = None) -> Intake:
        return Intake(self.manifest.model.embedder.grid.sample_rate, limits)

    def score(
        self, intake: Intake, blocks: Iterable[Block | Notice], *, threads: int = 1, eager: bool = False
    ) -> Iterator[ScoredWindows]:
        """The one scorer. At the end it refuses audio that had nothing to analyse."""
        model, analysed = self.manifest.model, False
        runs = cut_runs(intake.conform(blocks), model.embedder.grid, model.embedder.context, eager=eager)
        for scored in ordered_map(partial(score_run, model), runs, threads):
            analysed |= bool(scored.analysed_s.any())
            yield scored
        if not analysed:
            raise intake.health.refusal()

    def notices(self, intake: Intake) -> list[Notice]:
        model, health = self.manifest.model, intake.health
        notices = [*self.manifest.notices, *health.notices(model.band_hz)]
        if (together := model.embedder.channels) > 1 and health.live_channels != together:
            cause = f"The bundle hears {together} channels together, and the audio has {health.live_channels} live."
            message = f"{cause} They were scored in groups of {together}, filled up by repeats."
            notices.append(Notice(code="channel_count", message=message))
        return notices

    def event_threshold(self, threshold: float | None) -> float:
        """The threshold to use, for work that only a task with events can do."""
        if self.manifest.model.scope != "events" or (threshold := self.checked_threshold(threshold)) is None:
            cause = f"Task '{self.manifest.task}' scores whole clips, and has no events."
            raise ParameterError("invalid_parameter", f"{cause} Use predict.")
        return threshold

    def checked_threshold(self, threshold: float | None) -> float | None:
        """The caller's threshold if it is a sound one, or the bundle's if none is given."""
        default = self.manifest.model.threshold
        if threshold is None:
            return default
        if default is None:
            cause = f"Task '{self.manifest.task}' does not have two classes, so it takes no threshold."
            raise ParameterError("invalid_parameter", cause)
        if not 0 <= threshold <= 1:
            raise ParameterError("invalid_parameter", f"The threshold must be from 0 to 1, not {threshold}.")
        return threshold
