"""Decodes the rows' files, and cuts their clips."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earbone.audio.blocks import BLOCK_SAMPLES
from earbone.errors import AudioError
from earbone.grid import SHORTEST_S, Grid
from earbone.model import Scope
from earbone.parallel import ordered_map, usable_cores
from earbone.progress import progress, say
from earbone.result import Notice
from earbone.target import Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.decoded import Decoded, decoded
from earbone_trainer.corpus.rows import Row, rows_by_file
from earbone_trainer.corpus.stretches import Cutter, Stretch

_LEAST_GAP_S = 0.5
_FILES_OF_A_NOTICE = 5

_Outcome = list[Clip] | str
"""A row's clips, or its problem."""


def load_clips(
    rows: Sequence[Row], target: Target, scope: Scope, grid: Grid, cache: Cache, problems: list[str]
) -> list[Clip]:
    """The clips of each sound row, and a line in `problems` for each of the others."""
    by_file = rows_by_file(rows)
    cutter = Cutter(rows, target, scope, grid.window_s)

    def load(path: Path) -> dict[Row, _Outcome]:
        try:
            audio = decoded(path, grid, cache)
        except AudioError as error:
            return {row: f"{row.place}: {path.name}: {error}" for row in by_file[path]}
        cut = cutter.cut(by_file[path], audio.duration_s, audio.channels)
        return {row: own if isinstance(own, str) else _clips(row, own, audio) for row, own in cut.items()}

    outcomes: dict[Row, _Outcome] = {}
    for loaded in progress(ordered_map(load, by_file, usable_cores()), "Checking audio", len(by_file)):
        outcomes |= loaded
    in_order = [outcomes[row] for row in rows]
    problems += dict.fromkeys(outcome for outcome in in_order if isinstance(outcome, str))
    clips = [clip for outcome in in_order if not isinstance(outcome, str) for clip in outcome]
    say_notices({clip.row.path: clip.audio.notices for clip in clips})
    return clips


def _clips(row: Row, stretches: Sequence[Stretch], audio: Decoded) -> _Outcome:
    """Of those in which some channel has enough sound."""
    audio = replace(audio, only_channel=row.channel)
    clips = []
    for span, target, is_hemmed_in in stretches:
        first = round(span.start_s * audio.sample_rate)
        end = round(span.end_s * audio.sample_rate)
        content, live_channels = survey(audio, first, end, _LEAST_GAP_S if row.is_gap else SHORTEST_S)
        if live_channels:
            group = row.group or f"file {audio.content_digest}"
            clips.append(Clip(row, target, group, content, audio, live_channels, first, end - first, is_hemmed_in))
    return clips if clips or row.is_gap else soundless(row)


def soundless(row: Row) -> str:
    return f"{row.place}: this part of {row.path.name} holds less than {SHORTEST_S} s of sound."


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


def say_notices(by_file: dict[Path, list[Notice]]) -> None:
    by_code = defaultdict(list)
    for path, notices in by_file.items():
        for notice in notices:
            by_code[notice.code].append(f"{path.name}: {notice.message}")
    for code, lines in by_code.items():
        shown = lines[:_FILES_OF_A_NOTICE]
        if len(lines) > len(shown):
            shown.append(f"... and {len(lines) - len(shown)} more.")
        say("\n  ".join([f"Files that are used, with the notice '{code}':", *shown]))
