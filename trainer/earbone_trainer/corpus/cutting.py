"""Decodes the rows' files, and cuts their clips."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from earbone.audio.blocks import BLOCK_SAMPLES
from earbone.errors import AudioError
from earbone.grid import SHORTEST_S, Grid
from earbone.parallel import ordered_map, usable_cores
from earbone.progress import progress, say
from earbone.target import MultiLabel, Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.decoded import Decoded, decoded
from earbone_trainer.corpus.labels import Encoded, encode_label
from earbone_trainer.corpus.overlaps import MarkedSounds, Span
from earbone_trainer.corpus.rows import Row

_END_SLACK_S = 0.05  # times are rounded
_MARK_SLACK_S = 0.5  # and a brief mark was widened
_LEAST_GAP_S = 0.5
_PIECE_S = 10
_FILES_OF_A_NOTICE = 5

_Outcome = list[Clip] | str
"""A row's clips, or its problem."""


def load_clips(rows: Sequence[Row], target: Target, grid: Grid, cache: Cache, problems: list[str]) -> list[Clip]:
    """The clips of each sound row, and a line in `problems` for each of the others."""
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.path].append(row)

    def load(path: Path) -> dict[Row, _Outcome]:
        try:
            audio = decoded(path, grid.sample_rate, cache)
        except AudioError as error:
            return {row: f"{row.place}: {path.name}: {error}" for row in by_file[path]}
        return _cut_recording(by_file[path], audio, target, grid.window_s)

    outcomes: dict[Row, _Outcome] = {}
    for loaded in progress(ordered_map(load, by_file, usable_cores()), "Checking audio", len(by_file)):
        outcomes |= loaded
    in_order = [outcomes[row] for row in rows]
    problems += dict.fromkeys(outcome for outcome in in_order if isinstance(outcome, str))
    clips = [clip for outcome in in_order if not isinstance(outcome, str) for clip in outcome]
    _say_notices(clips)
    return clips


def _cut_recording(rows: Sequence[Row], audio: Decoded, target: Target, window_s: int) -> dict[Row, _Outcome]:
    outcomes: dict[Row, _Outcome] = {}
    stated: dict[Row, tuple[Span, Encoded]] = {}
    for row in rows:
        try:
            encoded = encode_label(target, row)
            stated[row] = (_span(row, audio), encoded)
        except ValueError as error:
            outcomes[row] = f"{row.place}: {error}."

    marked = MarkedSounds(list(stated.values()), target.outputs, window_s) if isinstance(target, MultiLabel) else None
    for row, (span, encoded) in stated.items():
        if row.is_gap:
            pieces = _pieces_of_gap(span)
        elif row.is_mark and marked:
            pieces = _pieces_around_mark(span, audio.duration_s, window_s)
        else:
            pieces = [span]
        clips = []
        for piece in pieces:
            with_others = marked.added_to(encoded, piece) if marked and row.label else encoded
            if clip := _clip(row, with_others, audio, piece):
                clips.append(clip)
        if clips or row.is_gap:
            outcomes[row] = clips
        else:
            outcomes[row] = f"{row.place}: this part of {row.path.name} holds less than {SHORTEST_S} s of sound."
    return outcomes


def _span(row: Row, audio: Decoded) -> Span:
    if row.channel is not None and row.channel >= audio.channels:
        raise ValueError(f"it is on channel {row.channel + 1}, and {row.path.name} has {audio.channels}")
    length_s = audio.duration_s
    end_s = length_s if row.end_s is None else row.end_s
    slack_s = _MARK_SLACK_S if row.is_mark else _END_SLACK_S
    if max(row.start_s, end_s) > length_s + slack_s and not row.is_gap:
        raise ValueError(f"its times go past the end of {row.path.name}, at {length_s:.2f} s")
    return Span(min(row.start_s, length_s), min(end_s, length_s))


def _pieces_of_gap(span: Span) -> list[Span]:
    starts_s = np.arange(span.start_s, span.end_s, _PIECE_S).tolist()
    return [Span(start_s, min(start_s + _PIECE_S, span.end_s)) for start_s in starts_s]


def _pieces_around_mark(span: Span, length_s: float, window_s: int) -> list[Span]:
    """With the audio around it, as the windows of a scan have it. A long mark is cut into equal pieces."""
    widened = span.widened(window_s)
    start_s = max(0, widened.start_s)
    end_s = min(widened.end_s, length_s)
    count = math.ceil((end_s - start_s) / max(_PIECE_S, 2 * window_s))
    edges_s = np.linspace(start_s, end_s, count + 1).tolist()
    return [Span(*pair) for pair in pairwise(edges_s)]


def _clip(row: Row, encoded: Encoded, audio: Decoded, span: Span) -> Clip | None:
    """None if no channel has enough sound."""
    first = round(span.start_s * audio.sample_rate)
    end = round(span.end_s * audio.sample_rate)
    audio = replace(audio, only_channel=row.channel)
    content, live_channels = survey(audio, first, end, _LEAST_GAP_S if row.is_gap else SHORTEST_S)
    if not live_channels:
        return None
    group = row.group or f"file {audio.content_digest}"
    return Clip(row, encoded, group, content, audio, live_channels, first, end - first)


def survey(audio: Decoded, first: int, end: int, least_s: float = SHORTEST_S) -> tuple[str, tuple[int, ...]]:
    """A digest of these frames, and the channels that have at least this much sound in them."""
    content = hashlib.sha256()
    sound_frames = np.zeros(audio.channels)
    for start in range(first, end, BLOCK_SAMPLES):
        piece = audio.read(start, min(BLOCK_SAMPLES, end - start))
        content.update(piece.T.data)
        sound_frames += np.isfinite(piece).sum(axis=1)
    live_channels = np.flatnonzero(sound_frames >= int(least_s * audio.sample_rate))
    return content.hexdigest()[:32], tuple(live_channels.tolist())


def _say_notices(clips: Sequence[Clip]) -> None:
    by_code = defaultdict(list)
    for path, audio in {clip.row.path: clip.audio for clip in clips}.items():
        for notice in audio.notices:
            by_code[notice.code].append(f"{path.name}: {notice.message}")
    for code, lines in by_code.items():
        shown = lines[:_FILES_OF_A_NOTICE]
        if len(lines) > len(shown):
            shown.append(f"... and {len(lines) - len(shown)} more.")
        say("\n  ".join([f"Files that are used, with the notice '{code}':", *shown]))
