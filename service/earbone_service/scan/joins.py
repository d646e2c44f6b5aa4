"""Scores the windows on both sides of the place where one file ends and the next goes on."""

import math
from functools import cache

from earbone.audio.blocks import blocks_between
from earbone.audio.health import Health
from earbone.parts import Context
from earbone.predictor import Predictor
from earbone.result import AudioSummary
from earbone.scans.file_scores import FileScores, Join, Rescored
from earbone.scans.recorder import Recorder
from earbone.scoring.windows import ScoredWindows
from earbone_service.archive.audio import audio_running_on


def score_join(predictor: Predictor, path: str, duration_s: float, following: str) -> Join:
    """Those of the earlier file that would listen past its end, and those of the later that would listen back."""
    embedder = predictor.manifest.model.embedder
    step_s = embedder.grid.step_s
    before_s, after_s = embedder.context or Context(0, 0)
    reach_s = embedder.grid.window_s + after_s
    steps_heard_before = math.ceil(before_s / step_s)
    ending = range(max(0, math.floor((duration_s - reach_s) / step_s) + 1), math.ceil(duration_s / step_s))
    opening = range(max(1, steps_heard_before))
    start_s = max(0, ending.start - steps_heard_before) * step_s
    audio = list(audio_running_on(path, following, start_s, duration_s + opening[-1] * step_s + reach_s))

    @cache  # one pass serves both files if the earlier lasts a whole number of steps
    def score_from(phase_s: float) -> tuple[list[ScoredWindows], AudioSummary]:
        health = Health()
        return list(predictor.score(blocks_between(audio, phase_s, math.inf), health)), health.summary()

    def windows_from(first_s: float, count: int) -> FileScores:
        first, phase_s = divmod(first_s - start_s, step_s)
        runs, heard = score_from(phase_s)
        recorder = Recorder(predictor.require_events())
        for scored in runs:
            numbers = scored.start_s // step_s - first
            recorder.add(scored.select((numbers >= 0) & (numbers < count)))
        if not recorder.count:
            return FileScores([])
        return recorder.scores([], heard.model_copy(update={"duration_s": heard.duration_s - first * step_s}))

    last_windows = windows_from(ending.start * step_s, len(ending))
    return Join(Rescored(ending.start, last_windows), windows_from(duration_s, len(opening)))
