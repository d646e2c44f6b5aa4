"""Shows a scan's speed and the time left."""

import time
from collections.abc import Collection
from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from earbone.progress import console, say
from earbone.scans.file_scores import FileScores
from earbone_service.archive.listing import Recording

_LOG_EVERY_S = 30


class Pace:
    def __init__(self, waiting: Collection[Recording]) -> None:
        self._files = len(waiting)
        self._bytes = sum(recording.size + 1 for recording in waiting)  # so that an empty file counts too
        self._done_files = 0
        self._done_bytes = 0
        self._audio_s = 0.0
        self._started = self._logged = time.monotonic()
        columns = (BarColumn(), TextColumn("{task.description}"))
        self._bar = Progress(*columns, console=console, disable=not (console.is_terminal and waiting))
        self._line = self._bar.add_task("Starting", total=self._bytes)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def add(self, recording: Recording, scores: FileScores) -> None:
        self._done_files += 1
        self._done_bytes += recording.size + 1
        self._audio_s += scores.audio.duration_s if scores.audio else 0
        now = time.monotonic()
        elapsed_s = now - self._started
        left = timedelta(seconds=round(elapsed_s * (self._bytes / self._done_bytes - 1)))
        speed = f"{self._audio_s / elapsed_s:,.0f} times real time"
        state = f"{self._done_files} of {self._files} files, {speed}, {left} left"
        self._bar.update(self._line, completed=self._done_bytes, description=state)
        if not console.is_terminal and (now - self._logged > _LOG_EVERY_S or self._done_files == self._files):
            say(state)
            self._logged = now
