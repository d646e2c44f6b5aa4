"""What a scan keeps of one file."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbone.detection.track import Track
from earbone.grid import Grid
from earbone.parts import Doubles
from earbone.result import AudioSummary, Notice
from earbone.target import SCORE_DECIMALS

SOUND_TYPE = np.dtype(
    [
        ("second", "<i4"),
        ("channel", "u1"),
        *((name, "<f4") for name in ("start_s", "end_s", "low_hz", "high_hz", "snr_db", "strength")),
    ]
)
"""What stands out in one second. Its times count from the start of that second."""

_NOT_WHOLE = {"truncated", "damaged", "unreadable", "garbled", "silence", "dead_channel", "other_tracks"}


def window_type(classes: int) -> np.dtype[np.void]:
    return np.dtype([("score", "<f4", (classes,)), ("channel", "u1", (classes,)), ("analysed_s", "<f2")])


def status_of(audio: AudioSummary | None, notices: list[Notice]) -> str:
    if audio is None:
        return "failed"
    return "partial" if any(notice.code in _NOT_WHOLE for notice in notices) else "ok"


@dataclass(frozen=True)
class FileScores:
    notices: list[Notice]
    """If the file failed, the cause."""
    audio: AudioSummary | None = None
    windows: NDArray[np.void] = field(default_factory=lambda: np.empty(0, window_type(1)))
    peaks: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """Those of the flattened (windows, classes) scores that could be an event's best."""
    embeddings: NDArray[np.float16] = field(default_factory=lambda: np.empty((0, 0), np.float16))
    """(peaks, dimensions)"""
    levels_db: NDArray[np.float16] = field(default_factory=lambda: np.empty(0, np.float16))
    """The background of each window's first step."""
    sounds: NDArray[np.void] = field(default_factory=lambda: np.empty(0, SOUND_TYPE))
    """In the seconds that could be in an event, in order."""
    runs_on_s: float = 0
    """How far its last windows reach into the next file."""

    @classmethod
    def failure(cls, code: str, message: str) -> "FileScores":
        return cls([Notice(code=code, message=message)])

    @property
    def classes(self) -> int:
        return int(self.windows["score"].shape[1])

    @property
    def status(self) -> str:
        return status_of(self.audio, self.notices)

    def track(self, grid: Grid) -> Track:
        start_s = np.arange(len(self.windows), dtype=np.float64) * grid.step_s
        end_s = np.minimum(start_s + grid.window_s, self.audio.duration_s + self.runs_on_s if self.audio else 0)
        scores = self.windows["score"].astype(np.float64).round(SCORE_DECIMALS)
        return Track(start_s, end_s, scores, self.windows["channel"])

    def effort(self, grid: Grid) -> tuple[Doubles, Doubles]:
        """Times in the file, and the seconds that were analysed up to each."""
        assert self.audio is not None
        # Windows overlap, so each stands for the step that it begins, and the last for the rest.
        start_s = np.arange(len(self.windows), dtype=np.float64) * grid.step_s
        edges_s = np.r_[start_s, self.audio.duration_s]
        lengths_s = np.minimum(grid.window_s, self.audio.duration_s - start_s)
        analysed_s = np.r_[0, np.cumsum(self.windows["analysed_s"] / lengths_s * np.diff(edges_s))]
        return edges_s, analysed_s * self.audio.analysed_s / max(analysed_s[-1], 1e-9)

    def embedding(self, window: int, column: int) -> NDArray[np.float16]:
        """Empty if that score is no peak."""
        return np.ravel(self.embeddings[self.peaks == window * self.classes + column])

    def with_ending(self, ending: "Rescored", grid: Grid) -> "FileScores":
        """With its last windows as they are when the next file is heard too."""
        assert self.audio is not None and ending.scores.audio is not None
        heard_until_s = ending.first_window * grid.step_s + ending.scores.audio.duration_s
        return replace(self.with_windows(ending, grid), runs_on_s=max(0, heard_until_s - self.audio.duration_s))

    def with_windows(self, rescored: "Rescored", grid: Grid) -> "FileScores":
        """With these in the place of its own."""
        first_window, new = rescored
        end_window = first_window + len(new.windows)
        peak_windows = self.peaks // self.classes
        kept_peaks = (peak_windows < first_window) | (peak_windows >= end_window)

        new_sounds = new.sounds.copy()
        new_sounds["second"] += first_window * grid.step_s
        seconds = self.sounds["second"]
        are_outside = (seconds < first_window * grid.step_s) | (seconds >= end_window * grid.step_s)
        sounds = np.concatenate([self.sounds[are_outside & ~np.isin(seconds, new_sounds["second"])], new_sounds])
        return replace(
            self,
            windows=np.concatenate([self.windows[:first_window], new.windows, self.windows[end_window:]]),
            peaks=np.r_[self.peaks[kept_peaks], new.peaks + first_window * self.classes],
            embeddings=np.array([*self.embeddings[kept_peaks], *new.embeddings]),
            sounds=sounds[sounds["second"].argsort(kind="stable")],
        )


class Rescored(NamedTuple):
    """Some windows of a file, scored again with a neighbouring file's audio."""

    first_window: int
    """`scores` count from there."""
    scores: FileScores


class Join(NamedTuple):
    """The windows around the place where one file ends and the next goes on."""

    ending: Rescored
    opening: FileScores
    """The later file's first windows. It has no audio if that file is shorter than a window."""

    @classmethod
    def failed(cls, failure: FileScores) -> "Join":
        return cls(Rescored(0, failure), failure)
