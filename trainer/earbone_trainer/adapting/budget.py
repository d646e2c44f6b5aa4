"""A threshold for a budget of false alarms an hour, from audio that holds no event."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.stats

from earbone.audio.decode import decode
from earbone.errors import AudioError
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone.progress import progress
from earbone.scoring.events import Track, extend_events
from earbone_trainer.corpus.folders import audio_files
from earbone_trainer.errors import DataError

_THRESHOLDS = (0.9999, 0.9995, 0.999, 0.998, 0.995, *(np.arange(99, 49, -1) / 100).tolist())


@dataclass(frozen=True)
class Budget:
    recordings: list[Path]
    per_hour: float

    @classmethod
    def of(cls, background: Path, per_hour: float) -> "Budget":
        recordings = [background] if background.is_file() else audio_files(background) if background.is_dir() else []
        if not recordings:
            raise DataError(f"There is no audio in {background}. Name a recording, or a folder of them.")
        return cls(list(recordings), per_hour)


@dataclass(frozen=True)
class Rate:
    threshold: float
    events: int
    hours: float

    @property
    def interval(self) -> tuple[float, float]:
        """Of the events an hour: Poisson's exact 95%."""
        low = scipy.stats.gamma.ppf(0.025, self.events) if self.events else 0
        return low / self.hours, scipy.stats.gamma.ppf(0.975, self.events + 1) / self.hours

    def described(self, per_hour: float) -> str:
        low, high = self.interval
        text = (
            f"At the threshold {self.threshold:g}, {self.hours:.2f} hours of background gave {self.events} false"
            f" alarms: {self.events / self.hours:.2g} an hour (95% interval {low:.3g} to {high:.3g}), for a budget"
            f" of {per_hour:g}. Alarms that come in bursts make it less sure than that."
        )
        return text + " More background would narrow it." * bool(high > per_hour)


def threshold_for(predictor: Predictor, budget: Budget) -> Rate:
    """The lowest that keeps to the budget. It goes below the bundle's own only where the whole interval does."""
    usual = predictor.event_threshold(None)
    scored = ordered_map(lambda path: _track(predictor, path), budget.recordings, usable_cores())
    tracks, seconds = zip(*progress(scored, "Scoring the background", len(budget.recordings)), strict=True)
    chosen = None
    for threshold in sorted({*_THRESHOLDS, usual}, reverse=True):  # downwards, as events merge at low thresholds
        rate = Rate(threshold, sum(len(extend_events([], track, threshold)) for track in tracks), sum(seconds) / 3600)
        if (rate.events / rate.hours if threshold >= usual else rate.interval[1]) > budget.per_hour:
            break
        chosen = rate
    if chosen is None:
        cause = f"No threshold keeps the background to {budget.per_hour:g} false alarms an hour."
        raise DataError(f"{cause} Check that it holds no calls, and label some of its events first.")
    return chosen


def _track(predictor: Predictor, path: Path) -> tuple[Track, float]:
    intake, target = predictor.intake(), predictor.manifest.model.target
    try:
        runs = [scored.track(target) for scored in predictor.score(intake, decode(path))]
    except AudioError as error:
        raise DataError(f"{path}: {error}") from error
    return Track(*map(np.concatenate, zip(*runs, strict=True))), intake.health.summary().analysed_s
