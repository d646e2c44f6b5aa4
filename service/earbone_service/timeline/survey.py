"""A scan's events and effort on its lines of time. Every table and report is made from this."""

import json
import zipfile
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from earbone.arrays import read_arrays
from earbone.parts import Floats
from earbone_service.storage.files import replacing


class SurveyFile(NamedTuple):
    path: str
    status: str
    duration_s: float
    analysed_s: float
    counted_s: float
    """Analysed, and not counted in another file."""
    sample_rate: int | None
    channels: int | None
    notes: str
    digest: str
    line: int | None
    """None if it failed."""
    starts: list[tuple[float, float]]
    """Seconds into it, and their time on its line."""
    clock_problem: str | None
    preceding: str | None
    following: str | None
    """The files that it goes on from and into, with no break."""

    def time_of(self, offset_s: float) -> float:
        if not self.starts:
            return offset_s
        from_s, time = self.starts[max(0, bisect_right(self.starts, offset_s, key=lambda pair: pair[0]) - 1)]
        return time + offset_s - from_s


class SurveyEvent(NamedTuple):
    """It is in the file where it starts, and may run on past that one's end."""

    path: str
    start_s: float
    end_s: float
    score: float
    channel: int
    label: str
    line: int
    start: float
    """On its line: a timestamp, if that is on the clock."""
    best_path: str
    best_s: float
    """Where its best window starts in that file."""
    best: float
    """And on its line."""
    box: tuple[float, float, float, float] | None
    """What stands out in it: start and end in its file, and the lowest and highest frequency."""
    snr_db: float | None

    @property
    def end(self) -> float:
        return self.start + self.end_s - self.start_s


class SurveyLine(NamedTuple):
    site: str
    is_on_clock: bool
    pause_s: float
    """Between the recordings of its duty cycle. 0 if it has none."""


class Effort(NamedTuple):
    """Of a line that is on the clock: each minute in which anything was analysed, counted from the Unix epoch."""

    minutes: NDArray[np.int64]
    analysed_s: Floats
    levels_db: Floats


@dataclass(frozen=True)
class Survey:
    files: dict[str, SurveyFile]
    lines: list[SurveyLine]
    events: list[SurveyEvent]
    """In the order of their files."""
    effort: dict[int, Effort]
    """By line."""

    @cached_property
    def spans(self) -> dict[tuple[int, str], list[tuple[float, float, int]]]:
        """For each line and class, its events' starts, ends and places in `events`, in order of time."""
        spans = defaultdict(list)
        for number, event in enumerate(self.events):
            spans[event.line, event.label].append((event.start, event.end, number))
        return {key: sorted(own) for key, own in spans.items()}

    def utc(self, line: int | None, time: float) -> float | None:
        return time if line is not None and self.lines[line].is_on_clock else None

    def save(self, path: Path, key: str) -> None:
        text = json.dumps([list(self.files.values()), self.lines, self.events, list(self.effort)])
        arrays = [array for effort in self.effort.values() for array in effort]
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, *arrays, key=key, text=np.frombuffer(text.encode(), np.uint8))

    @classmethod
    def load(cls, path: Path, key: str) -> "Survey | None":
        """None unless one was saved under this key."""
        try:
            stored = read_arrays(path)
            if stored["key"] != key:
                return None
            files, lines, events, timed = from_json(stored["text"].tobytes())
            arrays = (stored[f"arr_{number}"] for number in range(len(Effort._fields) * len(timed)))
            return cls(
                files={row[0]: SurveyFile(*row) for row in files},
                lines=[SurveyLine(*row) for row in lines],
                events=list(map(SurveyEvent._make, events)),
                effort={line: Effort(*(next(arrays) for _ in Effort._fields)) for line in timed},
            )
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            return None
