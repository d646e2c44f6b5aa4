"""Lays a scan's files on lines of time: one for each site, and one for each file that has no time."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any

from earbone.cells import file_cell
from earbone.grid import Grid
from earbone.result import AudioSummary
from earbone.scans.database import ScanDatabase
from earbone.scans.names import NameReader, NameTime
from earbone_service.archive.headers import Header
from earbone_service.timeline.clock import Clock, Timing, without_unset_clocks
from earbone_service.timeline.overlaps import Piece, after_each_other, by_site, sound_alike

_FOLLOWS_WITHIN_S = 0.999  # names give whole seconds
_CLASH = "it overlaps other audio, probably of another site: put each site in a folder of its own"


@dataclass(frozen=True)
class Line:
    site: str
    """Empty unless the source holds several."""
    is_on_clock: bool
    pieces: list[Piece] = field(repr=False)
    """In the order of their starts. Of those that start together, the best comes first."""


class Timeline:
    def __init__(self, scan: ScanDatabase, grid: Grid, first_path: str = "") -> None:
        settings = scan.settings
        self.files = [file for file in scan.files(first_path) if not file.is_absent]
        self.headers = {file.path: Header.model_validate_json(file.header or "{}") for file in self.files}
        self.audio: dict[str, AudioSummary] = {file.path: file.audio for file in self.files if file.audio}
        self.timings = _timings(scan.folder, settings, self.headers)
        self._scan = scan
        self._grid = grid
        self._is_one_stream = bool(settings.get("is_live"))
        self._reader = NameReader(settings.get("time_pattern") or None)
        self._depth = max((len(PurePath(path).parts) for path in self.audio), default=0)
        self.lines = list(self._lay())
        self.next_files = self._next_files()
        self.previous_files = {later: earlier for earlier, later in self.next_files.items()}

    def _next_files(self) -> dict[str, str]:
        """Each file that another one goes on from, with no break."""
        following = {}
        for line in () if self._is_one_stream else self.lines:
            for earlier, later in after_each_other(line.pieces):
                if earlier and earlier.path != later.path and abs(later.start - earlier.end) <= _FOLLOWS_WITHIN_S:
                    one, other = self.audio[earlier.path], self.audio[later.path]
                    is_alike = (one.sample_rate, one.channels) == (other.sample_rate, other.channels)
                    if is_alike and earlier.to_s == one.duration_s and not later.from_s:
                        following[earlier.path] = later.path
        return following

    def _lay(self) -> Iterator[Line]:
        timed = defaultdict[bool, list[Piece]](list)
        for path in self.audio:
            timing = self.timings[path]
            if timing.starts:
                timed[timing.problem is None] += self._pieces(path, timing.starts)
        for is_on_clock, pieces in timed.items():
            pieces.sort(key=self._precedence)
            for site, own in by_site(pieces, cache(self._are_copies), cache(self._marks)):
                if site is None:
                    self.timings |= {piece.path: Timing([], _CLASH) for piece in own}
                elif own:
                    yield Line(site, is_on_clock, own)
        for path in self.audio:
            if not self.timings[path].starts:
                yield Line("", False, self._pieces(path, [(0, 0)]))

    def _pieces(self, path: str, starts: Sequence[tuple[float, float]]) -> list[Piece]:
        duration_s = self.audio[path].duration_s
        ends_s = [*(offset_s for offset_s, _ in starts[1:]), duration_s]
        return [
            Piece(path, from_s, min(to_s, duration_s), timestamp - from_s)
            for (from_s, timestamp), to_s in zip(starts, ends_s, strict=True)
            if from_s < duration_s
        ]

    def _precedence(self, piece: Piece) -> tuple[float, float, int, int, str]:
        audio = self.audio[piece.path]
        return piece.start, -round(audio.analysed_s), -audio.sample_rate, len(PurePath(piece.path).parts), piece.path

    def _are_copies(self, earlier: Piece, later: Piece) -> bool:
        digests = [self.headers[piece.path].digest for piece in (earlier, later)]
        if self._is_one_stream or earlier.path == later.path or (digests[0] and digests[0] == digests[1]):
            return True
        first, second = sorted((earlier, later), key=lambda piece: piece.origin)
        steps_apart = (second.origin - first.origin) / self._grid.step_s
        return sound_alike(self._scan.get(first.path), self._scan.get(second.path), steps_apart)

    @cached_property
    def _names(self) -> dict[str, NameTime | None]:
        return self._reader.read_all(self.headers)

    def _marks(self, path: str) -> list[str]:
        """What could name its site: each of its folders, and its name without the time."""
        folders = PurePath(path).parts[:-1]
        named = self._names[path]
        around = [named.before.rpartition("/")[2], PurePath(f"_{named.after}").stem] if named else ["", ""]
        return [*folders, *[""] * (self._depth - len(folders)), *(text.strip("_-. ") for text in around)]


def _timings(folder: Path, settings: dict[str, Any], headers: dict[str, Header]) -> dict[str, Timing]:
    timings = Clock(settings.get("time_pattern"), settings.get("timezone")).timings(headers)
    table = folder / "files.csv"
    if settings.get("clock_options_lost") and table.exists():  # format 1 kept only their outcome
        with table.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            earlier = {row.get("file"): row.get("start_utc") for row in csv.DictReader(file)}
        for path, timing in timings.items():
            start = earlier.get(file_cell(path))
            if start and timing.problem and timing.problem.endswith(("--timezone", "--time-pattern")):
                timings[path] = Timing([(0, datetime.fromisoformat(start).timestamp())])
        return without_unset_clocks(timings)
    return timings
