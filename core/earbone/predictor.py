"""The Python API: a loaded bundle that scores files, samples and streams of blocks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import BinaryIO, TypeVar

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
from earbone.scoring.embeddings import Embeddings, embed_run
from earbone.scoring.runs import Run, cut_runs
from earbone.scoring.summary import Summary
from earbone.scoring.windows import ScoredWindows, score_run
from earbone.target import EventTarget, Threshold
from earbone.voice.gate import VoiceGate

Audio = str | PathLike[str] | BinaryIO | ArrayLike
_Timed = TypeVar("_Timed", ScoredWindows, Embeddings)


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

        `tap` is shown each piece of the audio once it is resampled: (channels, samples).
        """
        model = self.manifest.model
        gate = VoiceGate(model.voice) if model.voice else None
        runs = self._runs(blocks, health, gate, limits=limits, eager=eager, tap=tap)
        analysed = False
        for scored in ordered_map(partial(score_run, model), runs, threads):
            analysed |= bool(scored.analysed_s.any())
            yield _in_source_time(scored, gate)
        if not analysed:
            raise health.refusal()

    def embed(self, audio: Audio, sample_rate: int | None = None, *, threads: int = 1) -> Embeddings:
        """What each encoder makes of the audio that `predict` would score: `.clip` as a whole, or `.windows`."""
        model = self.manifest.model
        health = Health()
        gate = VoiceGate(model.voice) if model.voice else None
        runs = self._runs(_blocks(audio, sample_rate), health, gate)
        by_run = ordered_map(partial(embed_run, model.embedder), runs, threads)
        parts = [_in_source_time(part.readable(), gate) for parts in by_run for part in parts]
        if not any(len(part.start_s) for part in parts):
            raise health.refusal()
        embeddings = Embeddings.concatenate(parts)
        return embeddings.select(np.lexsort([embeddings.start_s, embeddings.channel]))

    def _runs(
        self,
        blocks: Iterable[Block | Notice],
        health: Health,
        gate: VoiceGate | None,
        *,
        limits: Limits | None = None,
        eager: bool = False,
        tap: Callable[[Floats], None] | None = None,
    ) -> Iterator[Run]:
        """The steps from blocks to what the model takes: check, resample, find the voice, and cut."""
        embedder = self.manifest.model.embedder
        grid = embedder.grid
        pieces = resample(check(blocks, health, limits), grid.sample_rate, decimate=grid.decimate)
        if tap:
            pieces = _tapped(pieces, tap)
        if gate:
            pieces = gate(pieces)
        yield from cut_runs(pieces, grid, embedder.context, eager=eager)
        if gate:
            health.speech = gate.speech()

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


def _in_source_time(windows: _Timed, gate: VoiceGate | None) -> _Timed:
    if gate is None:
        return windows
    start_s = gate.source_times(windows.start_s, "start")
    return replace(windows, start_s=start_s, end_s=gate.source_times(windows.end_s, "end"))


def _tapped(pieces: Iterable[Floats], tap: Callable[[Floats], None]) -> Iterator[Floats]:
    for piece in pieces:
        tap(piece)
        yield piece
