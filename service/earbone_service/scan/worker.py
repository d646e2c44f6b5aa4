"""What each worker does with a file."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import earbone
from earbone.audio.health import Health
from earbone.errors import AudioError, EarboneError
from earbone.parts import Context
from earbone.predictor import Predictor
from earbone.scans.file_scores import FileScores, Join
from earbone.scans.recorder import Recorder
from earbone_service.archive.audio import audio_of, audio_running_on
from earbone_service.archive.headers import Header, read_header


@dataclass(frozen=True)
class Job:
    """What is the same for every file. A worker loads the bundle itself, once."""

    task: str
    version: str
    models: Path
    thresholds: dict[str, float]

    def predictor(self) -> Predictor:
        return _loaded(self.task, self.version, self.models).with_threshold(self.thresholds)


@lru_cache(1)
def _loaded(task: str, version: str, models: Path) -> Predictor:
    return earbone.load(task, version, models=models)


def scan_file(job: Job, path: str) -> tuple[FileScores, Header]:
    predictor = job.predictor()
    health = Health()

    def score() -> FileScores:
        recorder = Recorder(predictor.require_events())
        for scored in predictor.score(audio_of(path), health):
            recorder.add(scored)
        return recorder.scores(predictor.notices(health), health.summary())

    scores = _or_failure(score)
    header = header_of(path) or Header()
    if scores.audio is None:
        header.unscored_s = health.duration_s
    return scores, header


def header_of(path: str) -> Header | None:
    try:
        return read_header(path)
    except Exception:  # each store has errors of its own, and decoding reports them
        return None


def scan_join(job: Job, path: str, duration_s: float, following: str) -> Join:
    """Scores again the windows of a file that reach its end, or that would listen past it."""
    predictor = job.predictor()
    embedder = predictor.manifest.model.embedder
    step_s = embedder.grid.step_s
    before_s, after_s = embedder.context or Context(0, 0)
    reach_s = embedder.grid.window_s + after_s
    first_window = max(0, math.floor((duration_s - reach_s) / step_s) + 1)
    last_window = math.ceil(duration_s / step_s) - 1
    start_s = max(0, first_window - math.ceil(before_s / step_s)) * step_s

    def score() -> FileScores:
        health = Health()
        recorder = Recorder(predictor.require_events())
        for scored in predictor.score(
            audio_running_on(path, following, start_s, last_window * step_s + reach_s), health
        ):
            numbers = (start_s + scored.start_s) // step_s
            recorder.add(scored.select((numbers >= first_window) & (numbers <= last_window)))
        audio = health.summary()
        audio.duration_s -= first_window * step_s - start_s
        return recorder.scores([], audio)

    return Join(first_window, _or_failure(score))


def _or_failure(score: Callable[[], FileScores]) -> FileScores:
    """A bad file is a result. Only a fault that every file would meet, such as a missing extra, is raised."""
    try:
        return score()
    except AudioError as error:
        code, message = error.code, error.message
    except EarboneError:
        raise
    except Exception as error:  # one file must not end a scan of a million
        code, message = "unreadable_file", f"{type(error).__name__}: {error}"
    return FileScores.failure(code, os.fsencode(message).decode(errors="replace"))
