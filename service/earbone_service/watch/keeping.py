"""Stores a live site's scores as a scan's files, and the audio around its events."""

import math
import secrets
from datetime import UTC, datetime

import numpy as np

from earbone.audio.blocks import Block, join_pieces
from earbone.grid import Grid
from earbone.parts import Context, Floats
from earbone.progress import say
from earbone.result import AudioSummary
from earbone.scans.database import ScanDatabase
from earbone.scans.recorder import Recorder
from earbone.scoring.runs import Run
from earbone.scoring.windows import ScoredWindows
from earbone.target import EventTarget
from earbone_service.archive.headers import Header
from earbone_service.storage.clips import LONGEST_STORED_CLIP_S, ClipStore, time_name

LONGEST_CHUNK_S = 1200

_MOST_SLIP_S = 0.5


class Chunk:
    """Consecutive windows, stored as one file of the scan. Its last ones reach into the next chunk."""

    def __init__(self, start: float, first_s: float, grid: Grid, target: EventTarget) -> None:
        self._start = start
        self._first_s = first_s
        self._grid = grid
        self._path = f"{time_name(start)}-{secrets.token_hex(2)}"  # a restart may begin at the same moment
        self._recorder = Recorder(target)
        self._duration_s = 0.0
        self._analysed_s = 0.0
        self._last_window_s = 0.0
        self._channels = 0

    def takes(self, start: float, start_s: float) -> bool:
        into_s = start_s - self._first_s
        return into_s < LONGEST_CHUNK_S and abs(start - self._start - into_s) <= _MOST_SLIP_S

    def add(self, scored: ScoredWindows) -> None:
        self._recorder.add(scored)
        shares = scored.analysed_s.max(axis=0) / (scored.end_s - scored.start_s)
        self._analysed_s += float(shares.sum()) * self._grid.step_s
        self._last_window_s = float(shares[-1] * (scored.end_s[-1] - scored.start_s[-1] - self._grid.step_s))
        self._duration_s = float(scored.end_s[-1]) - self._first_s
        self._channels = max(self._channels, len(scored.analysed_s))

    def store(self, scan: ScanDatabase) -> None:
        audio = AudioSummary(
            duration_s=round(self._duration_s, 3),
            analysed_s=round(self._analysed_s + self._last_window_s, 3),
            sample_rate=self._grid.sample_rate,
            channels=self._channels,
        )
        scan.put(self._path, "0", self._recorder.scores([], audio))
        header = Header(starts=[(0, datetime.fromtimestamp(self._start, UTC))], overrules_name=True)
        scan.put_header(self._path, header.model_dump_json())


class ClipCutter:
    """For one stretch. A clip is written again as its event grows, so a kill loses nothing that was scored."""

    def __init__(self, store: ClipStore, around: Context, most_bytes: float) -> None:
        self._store = store
        self._around = around
        self._most_bytes = most_bytes
        self._seconds: dict[int, Floats] = {}
        self._open = range(0)
        self._open_start = 0.0
        self._written_until = 0

    def cut(self, run: Run, spans_s: list[tuple[float, float]], origin: float) -> list[str | None]:
        """The clip of each flagged span in this run."""
        for index in range(run.audio.shape[1]):
            self._seconds[run.audio_start_s + index] = run.audio[:, index].copy()
        held = range(min(self._seconds), max(self._seconds) + 1)
        paths = [self._cover(span_s, held, origin) for span_s in spans_s]
        if self._open and self._written_until < min(self._open.stop, held.stop):
            self._write(held)

        next_s = run.start_s + run.windows.count * run.windows.step_s - self._around.before_s
        if next_s > self._open.stop:
            self._open = range(0)
        kept_from = self._open.start if self._open else next_s
        self._seconds = {second: samples for second, samples in self._seconds.items() if second >= kept_from}
        return paths

    def _cover(self, span_s: tuple[float, float], held: range, origin: float) -> str | None:
        first = max(held.start, int(span_s[0]) - self._around.before_s)
        end = math.ceil(span_s[1]) + self._around.after_s
        path = None
        while True:
            if not self._open or first > self._open.stop or first >= self._open.start + LONGEST_STORED_CLIP_S:
                self._open = range(first, first)
                self._open_start = origin + first
            stop = min(max(end, self._open.stop), self._open.start + LONGEST_STORED_CLIP_S)
            self._open = range(self._open.start, stop)
            written = self._write(held)
            path = path or written
            if stop >= min(end, held.stop):
                return path
            first = stop

    def _write(self, held: range) -> str | None:
        """A full disk must not stop the alerts."""
        self._written_until = min(self._open.stop, held.stop)
        pieces = [self._seconds[second] for second in range(self._open.start, self._written_until)]
        try:
            clip = Block(np.ascontiguousarray(join_pieces(pieces)), pieces[0].shape[1])
            return str(self._store.put(self._open_start, clip, self._most_bytes))
        except OSError as error:
            say(f"Cannot save a clip: {error}")
            return None
