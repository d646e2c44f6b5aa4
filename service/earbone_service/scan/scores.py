"""What a scan keeps of one file, and the function that each worker runs to get it."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import earbone
from earbone.audio.decode import decode
from earbone.errors import AudioError, EarboneError
from earbone.grid import Grid
from earbone.predictor import Predictor
from earbone.result import AudioSummary, Notice
from earbone.scoring.events import Track
from earbone_service.scan.archive import opened

WINDOW = np.dtype([("score", "<f4"), ("channel", "u1"), ("analysed_s", "<f2")])

_LOWEST_PEAK = 0.5
_NOT_WHOLE = {"truncated", "damaged", "unreadable", "silence", "dead_channel"}


@dataclass(frozen=True)
class Job:
    """What is the same for every file. A worker loads the bundle itself, once."""

    task: str
    version: str
    models: Path
    threshold: float


@dataclass(frozen=True)
class FileScores:
    notices: list[Notice]
    """If the file failed, the cause."""
    audio: AudioSummary | None = None
    windows: NDArray[np.void] = field(default_factory=lambda: np.empty(0, WINDOW))
    peaks: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """The windows that could be an event's best, at this threshold or any of 0.5 or more."""
    embeddings: NDArray[np.float16] = field(default_factory=lambda: np.empty((0, 0), np.float16))
    """(peaks, dimensions)"""

    @classmethod
    def failure(cls, code: str, message: str) -> "FileScores":
        return cls([Notice(code=code, message=message)])

    @property
    def status(self) -> str:
        if self.audio is None:
            return "failed"
        return "partial" if any(notice.code in _NOT_WHOLE for notice in self.notices) else "ok"

    def track(self, grid: Grid) -> Track:
        start_s = np.arange(len(self.windows), dtype=np.float64) * grid.step_s
        end_s = np.minimum(start_s + grid.window_s, self.audio.duration_s if self.audio else 0)
        return Track(start_s, end_s, self.windows["score"].astype(np.float64).round(6), self.windows["channel"])


@lru_cache(1)
def _predictor(task: str, version: str, models: Path) -> Predictor:
    return earbone.load(task, version, models=models)


def scan_file(job: Job, path: str) -> FileScores:
    """A bad file is a result. Only a fault that every file would meet, such as a missing bundle, is raised."""
    predictor = _predictor(job.task, job.version, job.models)
    try:
        return _score(predictor, path, min(job.threshold, _LOWEST_PEAK))
    except AudioError as error:
        return FileScores.failure(error.code, error.message)
    except EarboneError:
        raise
    except Exception as error:  # one file must not end a scan of a million
        return FileScores.failure("unreadable_file", f"{type(error).__name__}: {error}")


def _score(predictor: Predictor, path: str, lowest_peak: float) -> FileScores:
    intake, windows, peaks, embeddings = predictor.intake(), bytearray(), [], bytearray()
    with opened(path) as source:
        for scored in predictor.score(intake, decode(source)):
            track = scored.track(predictor.manifest.model.target)
            around = np.pad(np.nan_to_num(track.scores), 1)
            is_peak = (track.scores >= lowest_peak) & (track.scores >= np.maximum(around[:-2], around[2:]))
            for index in np.flatnonzero(is_peak).tolist():
                peaks.append(len(windows) // WINDOW.itemsize + index)
                embeddings += scored.embeddings[int(track.channels[index]) - 1][index].astype("<f2").tobytes()
            columns = [track.scores, track.channels, scored.analysed_s.max(axis=0)]
            windows += np.rec.fromarrays(columns, WINDOW).tobytes()
    rows = np.frombuffer(embeddings, "<f2").reshape(len(peaks), -1 if peaks else 0)
    audio = intake.health.summary()
    return FileScores(predictor.notices(intake), audio, np.frombuffer(windows, WINDOW), np.array(peaks, "<i4"), rows)
