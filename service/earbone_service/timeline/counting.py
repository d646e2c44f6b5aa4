"""Which of each file's windows count, so that time which two files share counts once."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from earbone.detection.track import Track
from earbone.grid import Grid
from earbone.scans.database import ScanDatabase
from earbone.scans.file_scores import FileScores
from earbone_service.timeline.lines import Line, Timeline
from earbone_service.timeline.overlaps import Piece, after_each_other, really_overlap

_SMALL_JUMP_S = 2


class Counted(NamedTuple):
    piece: Piece
    from_s: float
    """Where in the file it begins to count."""
    copy_of: str | None
    """The file that has the time before that."""
    alone: FileScores
    joined: FileScores
    """With its first and last windows hearing the files on either side."""
    track: Track
    """The windows that count."""


def counted_pieces(scan: ScanDatabase, line: Line, timeline: Timeline, grid: Grid) -> Iterator[Counted]:
    @lru_cache(2)
    def load(path: str) -> tuple[FileScores, FileScores, Track]:
        alone = scan.get(path)
        joined = scan.with_joins(alone, path, timeline.previous_files.get(path), timeline.next_files.get(path), grid)
        return alone, joined, joined.track(grid)

    origins_after = {(piece.path, piece.from_s): piece.origin for piece in line.pieces if piece.from_s}
    for earlier, piece in after_each_other(line.pieces):
        alone, joined, track = load(piece.path)
        from_s = float(np.clip(earlier.end - piece.origin, piece.from_s, piece.to_s)) if earlier else piece.from_s
        is_copy = earlier is not None and really_overlap(earlier, piece)
        first = int(track.start_s.searchsorted(piece.from_s))
        if is_copy:
            is_spent = piece.to_s - from_s < grid.step_s
            first = len(track) if is_spent else max(first, track.overlapping(from_s, math.inf).start)

        end = len(track)
        if (origin := origins_after.get((piece.path, piece.to_s))) is not None:
            # A window across a jump in time holds two moments, and belongs to neither.
            straddling = track.overlapping(piece.to_s, piece.to_s)
            end = straddling.stop if abs(origin - piece.origin) <= _SMALL_JUMP_S else straddling.start
        own = slice(first, end)
        counted = replace(track, **{name: array[own] for name, array in vars(track).items()})
        yield Counted(piece, from_s, earlier.path if earlier and is_copy else None, alone, joined, counted)
