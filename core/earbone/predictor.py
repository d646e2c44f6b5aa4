"""The Python API: a loaded bundle that scores files, samples and streams of blocks."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from earbone.audio.blocks import Block, Limits, blocks_of
from earbone.audio.decode import decode
from earbone.audio.health import Health
from earbone.audio.intake import Intake
from earbone.bundle.manifest import Manifest
from earbone.errors import ParameterError
from earbone.parallel import ordered_map
from earbone.result import Notice, Result
from earbone.scoring.runs import cut_runs
from earbone.scoring.summary import Summary
from earbone.scoring.windows import score_run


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
        manifest, model = self.manifest, self.manifest.model
        summary = Summary(model, self.checked_threshold(threshold), keep_windows=windows)
        health = self.score_into(summary, blocks, threads=threads, limits=limits)
        notices = [*manifest.notices, *health.notices(model.band_hz)]
        if (together := model.embedder.channels) > 1 and health.live_channels != together:
            cause = f"The bundle hears {together} channels together, and the audio has {health.live_channels} live."
            message = f"{cause} They were scored in groups of {together}, filled up by repeats."
            notices.append(Notice(code="channel_count", message=message))
        return summary.result(manifest.task, manifest.version, health.summary(), notices)

    def score_into(
        self, summary: Summary, blocks: Iterable[Block | Notice], *, threads: int = 1, limits: Limits | None = None
    ) -> Health:
        model, embedder = self.manifest.model, self.manifest.model.embedder
        intake = Intake(embedder.grid.sample_rate, limits)
        runs = cut_runs(intake.conform(blocks), embedder.grid, embedder.context)
        for scored in ordered_map(partial(score_run, model), runs, threads):
            summary.add(scored)
        if summary.is_empty:
            raise intake.health.refusal()
        return intake.health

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
