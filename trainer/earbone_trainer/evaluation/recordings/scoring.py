"""Scores each annotated recording once, or takes its scores from a stored scan."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbone.audio.decode import decode
from earbone.audio.health import Health
from earbone.audio.identity import local_stamp
from earbone.detection.track import Track
from earbone.errors import AudioError, DataError
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone.progress import progress
from earbone.result import AudioSummary, Notice
from earbone.scans.database import ScanDatabase
from earbone.target import Scores
from earbone_trainer.corpus.overlaps import Span
from earbone_trainer.evaluation.predictions import recorded_at


@dataclass(frozen=True)
class ScoredRecording:
    audio: AudioSummary
    notices: list[Notice]
    track: Track
    scores: Scores
    """(channels, windows, systems, outputs), the fused system first. A stored scan has that alone, and one channel."""

    def best_inside(self, span: Span, channel: int | None, step_s: int) -> Scores | None:
        """(systems, outputs) of the windows that lie in the span, or else of the one nearest to its middle."""
        track = self.track
        first = int(track.start_s.searchsorted(span.start_s - step_s / 2))
        end = int(track.end_s.searchsorted(span.end_s + step_s / 2, side="right"))
        if end <= first:
            first = min(len(track) - 1, max(0, (first + end - 1) // 2))
            end = first + 1
        channels = slice(None) if channel is None or len(self.scores) == 1 else slice(channel, channel + 1)
        scores = np.concatenate(list(self.scores[channels, first:end]))
        if np.isnan(scores[:, 0]).all():
            return None
        best = np.nanargmax(scores[:, :1], axis=0, keepdims=True)
        return np.asarray(np.take_along_axis(scores, best, axis=0)[0])


Scorer = Callable[[Sequence[Path]], Iterator[ScoredRecording | str]]
"""For each recording its scores, or why it has none."""


def score_recording(predictor: Predictor, path: Path, sample_rate: int | None = None) -> ScoredRecording:
    target = predictor.require_events()
    health = Health()
    tracks = []
    runs = []
    for scored in predictor.score(recorded_at(decode(path), sample_rate), health):
        tracks.append(scored.track(target))
        runs.append(target.scores(np.stack([scored.fused, *scored.subsystems.values()], axis=2)))
    padded = [np.pad(run, [(0, len(runs[-1]) - len(run)), *[(0, 0)] * 3], constant_values=np.nan) for run in runs]
    return ScoredRecording(health.summary(), health.notices(0), Track.concatenate(tracks), np.hstack(padded))


def scored_now(predictor: Predictor, sample_rate: int | None, paths: Sequence[Path]) -> Iterator[ScoredRecording | str]:
    def score(path: Path) -> ScoredRecording | str:
        try:
            return score_recording(predictor, path, sample_rate)
        except AudioError as error:
            return error.message

    return progress(ordered_map(score, paths, usable_cores()), "Scoring recordings", len(paths))


def scored_before(predictor: Predictor, scan: ScanDatabase, paths: Sequence[Path]) -> Iterator[ScoredRecording | str]:
    by_name = defaultdict(list)
    for file in scan.files():
        by_name[Path(file.path).name].append(file)
    for path in paths:
        found = [file for file in by_name[path.name] if Path(file.path).resolve() == path.resolve()]
        if not found:
            raise DataError(f"The scan in {scan.folder} does not hold {path}. Scan it, or leave out --scan.")
        if found[0].stamp != local_stamp(path):
            raise DataError(f"{path} has changed since the scan in {scan.folder}. Scan again, or leave out --scan.")
        stored = scan.get(found[0].path)
        if stored.audio is None:
            yield stored.notices[0].message
        else:
            track = stored.track(predictor.manifest.model.embedder.grid)
            yield ScoredRecording(stored.audio, stored.notices, track, track.scores[None, :, None])
