"""Which stretches of a recording its rows stand for. No audio is read here."""

import math
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from earbone.grid import SHORTEST_S
from earbone.model import Scope
from earbone.target import MultiLabel, Target
from earbone_trainer.corpus.labels import Encoded, encode_label
from earbone_trainer.corpus.overlaps import MarkedSounds, Span
from earbone_trainer.corpus.rows import Row

_END_SLACK_S = 0.05  # times are rounded
_MARK_SLACK_S = 0.5  # and a brief mark was widened
_PIECE_S = 10
_LONGEST_BACKGROUND_S = 60
_LONGEST_MARK_S = 3600


class Stretch(NamedTuple):
    span: Span
    target: Encoded
    is_hemmed_in: bool = False


class Cutter:
    """Background is cut to the lengths that the marks get, so that a clip's length says nothing of its class."""

    def __init__(self, rows: Sequence[Row], target: Target, scope: Scope, window_s: int) -> None:
        self._target = target
        self._has_events = scope == "events"
        self._window_s = window_s
        # No time has been checked against its recording yet, so a mark's length may be anything.
        stated_s = [row.end_s - row.start_s for row in rows if row.is_mark and row.end_s is not None]
        marks = [Span(0, length_s) for length_s in np.clip(stated_s, SHORTEST_S, _LONGEST_MARK_S).tolist()]
        lengths_s = [end_s - start_s for mark in marks for start_s, end_s in self._pieces(mark, -math.inf, math.inf)]
        self._lengths_s = np.sort(lengths_s or [_PIECE_S]).clip(max=_LONGEST_BACKGROUND_S)

    def cut(self, rows: Sequence[Row], length_s: float, channels: int) -> dict[Row, list[Stretch] | str]:
        """For each of one recording's rows its stretches, or its problem."""
        outcomes: dict[Row, list[Stretch] | str] = {}
        stated: dict[Row, tuple[Span, Encoded]] = {}
        for row in rows:
            try:
                encoded = encode_label(self._target, row)
                stated[row] = (_span(row, length_s, channels), encoded)
            except ValueError as error:
                outcomes[row] = f"{row.place}: {error}."

        marked = MarkedSounds(list(stated.values()), self._target.outputs, self._window_s)
        for row, (span, encoded) in stated.items():
            if row.is_gap:
                pieces = list(self._pieces_of_gap(row, span))
                outcomes[row] = [Stretch(piece, encoded, piece.length_s < self._window_s) for piece in pieces]
                continue
            pieces = self._pieces(span, 0, length_s) if row.is_mark else [span]
            if isinstance(self._target, MultiLabel) and row.label:
                outcomes[row] = [Stretch(piece, marked.added_to(encoded, piece)) for piece in pieces]
            elif self._has_events and row.is_mark and marked.added_to(encoded, pieces[0]) != encoded:
                outcomes[row] = [Stretch(span, encoded, is_hemmed_in=True)]  # another sound, with a call close by
            else:
                outcomes[row] = [Stretch(piece, encoded) for piece in pieces]
        return outcomes

    def _pieces(self, mark: Span, first_s: float, last_s: float) -> list[Span]:
        """An event takes in the audio around it, as a scan's windows do. Of many classes, a long one is cut up."""
        if not self._has_events:
            return [mark]
        widened = mark.widened(self._window_s)
        span = Span(max(first_s, widened.start_s), min(widened.end_s, last_s))
        if not isinstance(self._target, MultiLabel):
            return [span]
        count = math.ceil(span.length_s / max(_PIECE_S, 2 * self._window_s))
        edges_s = np.linspace(span.start_s, span.end_s, count + 1).tolist()
        return [Span(*pair) for pair in pairwise(edges_s)]

    def _pieces_of_gap(self, row: Row, gap: Span) -> Iterator[Span]:
        """What is left over at its end is dropped, unless that is all of it."""
        rng = np.random.default_rng(zlib.crc32(f"{row.path.name!r} {gap.start_s}".encode()))
        start_s = gap.start_s
        while (end_s := start_s + self._lengths_s.item(rng.integers(len(self._lengths_s)))) <= gap.end_s:
            yield Span(start_s, end_s)
            start_s = end_s
        if start_s == gap.start_s:
            yield gap


def _span(row: Row, length_s: float, channels: int) -> Span:
    if row.channel is not None and row.channel >= channels:
        raise ValueError(f"it is on channel {row.channel + 1}, and {row.path.name} has {channels}")
    end_s = length_s if row.end_s is None else row.end_s
    slack_s = _MARK_SLACK_S if row.is_mark else _END_SLACK_S
    if max(row.start_s, end_s) > length_s + slack_s and not row.is_gap:
        raise ValueError(f"its times go past the end of {row.path.name}, at {length_s:.2f} s")
    return Span(min(row.start_s, length_s), min(end_s, length_s))
