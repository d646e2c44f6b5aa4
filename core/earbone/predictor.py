"""The Python API: a loaded bundle that scores files, samples and streams of blocks."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from os import PathLike
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from earbone.audio.blocks import Block, Limits, blocks_of
from earbone.audio.check import check
from earbone.audio.decode import decode
from earbone.audio.health import Health
from earbone.audio.resample import resample
from earbone.bundle.manifest import Manifest
from earbone.errors import ParameterError
from earbone.parallel import ordered_map
from earbone.parts import Floats
from earbone.result import Notice, Result
from earbone.scoring.runs import cut_runs
from earbone.scoring.summary import Summary
from earbone.scoring.windows import ScoredWindows, score_run
from earbone.target import EventTarget, Threshold

Audio = str | PathLike[str] | BinaryIO | ArrayLike


class Predictor:
    """Safe to share between threads."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest

    def predict(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        threshold: Threshold | None = None,
        windows: bool = False,
        threads: int = 1,
    ) -> Result:
        """Score a path, an open binary file, or samples at `sample_rate`.

        Samples are (samples,) or have two axes, of which the shorter is the channels.
        """
        return self.predict_blocks(_blocks(audio, sample_rate), threshold=threshold, windows=windows, threads=threads)

    def predict_blocks(
        self,
        blocks: Iterable[Block | Notice],
        *,
        threshold: Threshold | None = None,
        windows: bool = False,
        threads: int = 1,
        limits: Limits | None = None,
    ) -> Result:
        """Score audio that comes in blocks of any size. Notices among them join the result's."""
        manifest = self.with_threshold(threshold).manifest
        health = Health()
        summary = Summary(manifest.model, keep_windows=windows)
        for scored in self.score(blocks, health, limits=limits, threads=threads):
            summary.add(scored)
        return summary.result(manifest, health.summary(), self.notices(health))

    def score(
        self,
        blocks: Iterable[Block | Notice],
        health: Health,
        *,
        limits: Limits | None = None,
        threads: int = 1,
        eager: bool = False,
        tap: Callable[[Floats], None] | None = None,
    ) -> Iterator[ScoredWindows]:
        """The one scorer. At the end it refuses audio that had nothing to analyse.

        `tap` is shown each piece of the audio as the model gets it: (channels, samples) at the model's rate.
        """
        model = self.manifest.model
        pieces = resample(check(blocks, health, limits), model.embedder.grid.sample_rate)
        if tap:
            pieces = _tapped(pieces, tap)
        runs = cut_runs(pieces, model.embedder.grid, model.embedder.context, eager=eager)
        analysed = False
        for scored in ordered_map(partial(score_run, model), runs, threads):
            analysed |= bool(scored.analysed_s.any())
            yield scored
        if not analysed:
            raise health.refusal()

    def notices(self, health: Health) -> list[Notice]:
        model = self.manifest.model
        notices = [*self.manifest.notices, *health.notices(model.band_hz)]
        together = model.embedder.channels
        if together > 1 and health.live_channels != together:
            cause = f"The bundle hears {together} channels together, and the audio has {health.live_channels} live."
            message = f"{cause} They were scored in groups of {together}, filled up by repeats."
            notices.append(Notice(code="channel_count", message=message))
        return notices

    def with_threshold(self, threshold: Threshold | None) -> "Predictor":
        """The same loaded bundle, deciding at the caller's threshold if one is given."""
        if threshold is None:
            return self
        model = self.manifest.model.with_threshold(threshold)
        return Predictor(self.manifest.model_copy(update={"model": model}))

    def require_events(self) -> EventTarget:
        """The target, for work that only a task with events can do."""
        target = self.manifest.model.event_target
        if target is None:
            cause = f"Task '{self.manifest.task}' scores whole clips, and has no events."
            raise ParameterError("invalid_parameter", f"{cause} Use predict.")
        return target


def _blocks(audio: Audio, sample_rate: int | None) -> Iterator[Block | Notice]:
    if isinstance(audio, str | PathLike) or hasattr(audio, "read"):
        if sample_rate is not None:
            raise ParameterError("invalid_parameter", "A file states its own rate: leave out sample_rate.")
        return decode(audio)  # type: ignore[arg-type]
    if sample_rate is None:
        raise ParameterError("invalid_parameter", "Samples need their rate: predict(samples, sample_rate).")
    return blocks_of(np.asarray(audio), sample_rate)


def _tapped(pieces: Iterable[Floats], tap: Callable[[Floats], None]) -> Iterator[Floats]:
    for piece in pieces:
        tap(piece)
        yield piece
