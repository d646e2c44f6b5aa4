"""The function that each worker runs on a file."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import earbone
from earbone.audio.decode import decode
from earbone.audio.health import Health
from earbone.detection.track import Track
from earbone.errors import AudioError, EarboneError
from earbone.predictor import Predictor
from earbone.target import EventTarget
from earbone_service.archive import opened
from earbone_service.storage.scans import FileScores, window_type

_LOWEST_PEAK = 0.5  # so that the threshold can come down to this without a new scan


@dataclass(frozen=True)
class Job:
    """What is the same for every file. A worker loads the bundle itself, once."""

    task: str
    version: str
    models: Path
    thresholds: dict[str, float]


@lru_cache(1)
def _predictor(task: str, version: str, models: Path) -> Predictor:
    return earbone.load(task, version, models=models)


def scan_file(job: Job, path: str) -> FileScores:
    """A bad file is a result. Only a fault that every file would meet, such as a missing bundle, is raised."""
    lowest_peaks = {label: min(threshold, _LOWEST_PEAK) for label, threshold in job.thresholds.items()}
    predictor = _predictor(job.task, job.version, job.models).with_threshold(lowest_peaks)
    try:
        return _score(predictor, path)
    except AudioError as error:
        return FileScores.failure(error.code, error.message)
    except EarboneError:
        raise
    except Exception as error:  # one file must not end a scan of a million
        return FileScores.failure("unreadable_file", f"{type(error).__name__}: {error}")


def _score(predictor: Predictor, path: str) -> FileScores:
    target = predictor.require_events()
    health = Health()
    runs = []
    peaks = []
    embeddings = []
    windows_before = 0
    with opened(path) as source:
        for scored in predictor.score(decode(source), health):
            track = scored.track(target)
            for window, column in np.argwhere(_is_peak(track, target)).tolist():
                peaks.append((windows_before + window) * target.outputs + column)
                channel = track.channels.item(window, column)
                embeddings.append(scored.embeddings[channel - 1][window].astype("<f2"))
            windows = np.empty(len(track), window_type(target.outputs))
            windows["score"] = track.scores
            windows["channel"] = track.channels
            windows["analysed_s"] = scored.analysed_s.max(axis=0)
            runs.append(windows)
            windows_before += len(track)
    return FileScores(
        notices=predictor.notices(health),
        audio=health.summary(),
        windows=np.concatenate(runs),
        peaks=np.array(peaks, "<i4"),
        embeddings=np.array(embeddings, "<f2"),
    )


def _is_peak(track: Track, target: EventTarget) -> NDArray[np.bool_]:
    """(windows, classes): the scores that reach their threshold, and that neither neighbour passes."""
    padded = np.pad(np.nan_to_num(track.scores), ((1, 1), (0, 0)))
    neighbours = np.maximum(padded[:-2], padded[2:])
    return np.asarray(target.present(track.scores) & (track.scores >= neighbours))
