"""What each worker does with a file."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import earbone
from earbone.audio.health import Health
from earbone.errors import AudioError, EarboneError
from earbone.predictor import Predictor
from earbone.scans.file_scores import FileScores, Join
from earbone.scans.recorder import Recorder
from earbone_service.archive.audio import audio_of
from earbone_service.archive.headers import Header, read_header
from earbone_service.scan.joins import score_join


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
    try:
        recorder = Recorder(predictor.require_events())
        for scored in predictor.score(audio_of(path), health):
            recorder.add(scored)
        scores = recorder.scores(predictor.notices(health), health.summary())
    except Exception as error:
        scores = _failure(error)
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
    try:
        return score_join(job.predictor(), path, duration_s, following)
    except Exception as error:
        return Join.failed(_failure(error))


def _failure(error: Exception) -> FileScores:
    """A bad file is a result. Only a fault that every file would meet, such as a missing extra, is raised."""
    if isinstance(error, AudioError):
        code, message = error.code, error.message
    elif isinstance(error, EarboneError):
        raise error
    else:  # one file must not end a scan of a million
        code, message = "unreadable_file", f"{type(error).__name__}: {error}"
    return FileScores.failure(code, os.fsencode(message).decode(errors="replace"))
