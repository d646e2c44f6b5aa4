"""Files that cover the same time: copies of one recording, or recordings of two sites."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from earbone.parts import Doubles
from earbone.scans.file_scores import FileScores

_JITTER_S = 2  # names give whole seconds
_MOST_DRIFT_S = 30
_FEWEST_STEPS = 4


@dataclass(frozen=True)
class Piece:
    """An unbroken stretch of a file."""

    path: str
    from_s: float
    to_s: float
    origin: float
    """The timestamp that the file would start at, if all of it ran as this piece does."""

    @property
    def start(self) -> float:
        return self.origin + self.from_s

    @property
    def end(self) -> float:
        return self.origin + self.to_s


AreCopies = Callable[[Piece, Piece], bool]


def after_each_other(pieces: Sequence[Piece]) -> Iterator[tuple[Piece | None, Piece]]:
    """Pieces in the order of their starts, each with the earlier one that reaches furthest."""
    furthest = None
    for piece in pieces:
        yield furthest, piece
        if furthest is None or piece.end > furthest.end:
            furthest = piece


def really_overlap(earlier: Piece, later: Piece) -> bool:
    """By more than a clock that is set right now and then would explain."""
    shortest_s = min(piece.to_s - piece.from_s for piece in (earlier, later))
    return earlier.end - later.start > min(max(_JITTER_S, shortest_s / 10), _MOST_DRIFT_S, shortest_s / 2)


def sound_alike(earlier: FileScores, later: FileScores, steps_apart: float) -> bool:
    """Whether their levels or their scores rise and fall together, from step to step."""
    pairs = [(earlier.levels_db, later.levels_db), (earlier.windows["score"][:, 0], later.windows["score"][:, 0])]
    verdicts = []
    for lag in range(max(0, math.floor(steps_apart) - 1), math.ceil(steps_apart) + 2):
        for first, second in pairs:
            agreements = _agreements(first[lag:].astype(float), second.astype(float))
            if len(agreements) >= _FEWEST_STEPS:
                verdicts.append(agreements.mean() >= np.clip(3.5 / math.sqrt(len(agreements)), 0.3, 1))
    return any(verdicts) or not verdicts


def _agreements(first: Doubles, second: Doubles) -> Doubles:
    """1 for each step in which both move the same way, and -1 where they part."""
    length = min(len(first), len(second))
    signs = np.sign(np.diff(first[:length]) * np.diff(second[:length]))
    return np.asarray(signs[np.abs(signs) == 1])


def by_site(
    pieces: Sequence[Piece], are_copies: AreCopies, marks: Callable[[str], Sequence[str]], name: str = ""
) -> Iterator[tuple[str | None, list[Piece]]]:
    """Splits pieces by a part of their paths, until none overlap with other audio. What no part settles has no name."""
    clashes = [
        (earlier.path, later.path)
        for earlier, later in after_each_other(pieces)
        if earlier and really_overlap(earlier, later) and not are_copies(earlier, later)
    ]
    if not clashes:
        yield name, list(pieces)
        return

    def merit(place: int) -> tuple[int, int]:
        settled = sum(marks(one)[place] != marks(other)[place] for one, other in clashes)
        return settled, -len({marks(piece.path)[place] for piece in pieces})

    best = max(range(len(marks(pieces[0].path))), key=merit)
    if not merit(best)[0]:
        clashing = {path for pair in clashes for path in pair}
        yield None, [piece for piece in pieces if piece.path in clashing]
        yield from by_site([piece for piece in pieces if piece.path not in clashing], are_copies, marks, name)
        return
    groups = defaultdict(list)
    for piece in pieces:
        groups[marks(piece.path)[best]].append(piece)
    for mark, own in sorted(groups.items()):
        yield from by_site(own, are_copies, marks, str(PurePath(name, mark or "other")))
