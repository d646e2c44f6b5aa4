"""Thresholds for a budget of false alarms an hour, from audio that holds no event."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from earbone.detection.events import find_events
from earbone.detection.track import Track
from earbone.errors import AudioError, DataError
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone.progress import progress
from earbone.target import EventTarget
from earbone_trainer.corpus.folders import files_under, only_audio
from earbone_trainer.errors import refuse_if_any
from earbone_trainer.evaluation.intervals import poisson_interval
from earbone_trainer.evaluation.recordings.scoring import score_recording

_THRESHOLDS = (0.9999, 0.9995, 0.999, 0.998, 0.995, *(percent / 100 for percent in range(50, 100)))


@dataclass(frozen=True)
class Budget:
    recordings: list[Path]
    per_hour: float
    """For each class."""

    @classmethod
    def of(cls, background: Path, per_hour: float) -> "Budget":
        problems: list[str] = []
        recordings = [background] if background.is_file() else only_audio(files_under(background, problems))
        refuse_if_any(problems)
        if not recordings:
            raise DataError(f"There is no audio in {background}. Name a recording, or a folder of them.")
        return cls(recordings, per_hour)


@dataclass(frozen=True)
class Rate:
    threshold: float
    events: int
    hours: float

    @property
    def per_hour(self) -> float:
        return self.events / self.hours

    @property
    def interval(self) -> tuple[float, float]:
        """Of the events an hour: Poisson's exact 95%."""
        return poisson_interval(self.events, self.hours)

    def described(self, label: str, budget: Budget) -> str:
        low, high = self.interval
        text = (
            f"At the threshold {self.threshold:g} for {label}, {self.hours:.2f} hours of background gave {self.events}"
            f" false alarms: {self.per_hour:.2g} an hour (95% interval {low:.3g} to {high:.3g}), for a budget of"
            f" {budget.per_hour:g}. Alarms that come in bursts make it less sure than that."
        )
        return f"{text} More background would narrow it." if high > budget.per_hour else text


def rates_within(predictor: Predictor, budget: Budget) -> dict[str, Rate]:
    """For each class, at the lowest threshold that keeps to the budget."""
    target = predictor.require_events()
    scored = ordered_map(lambda path: _track(predictor, path), budget.recordings, usable_cores())
    tracks, seconds = zip(*progress(scored, "Scoring the background", len(budget.recordings)), strict=True)
    hours = sum(seconds) / 3600
    count_events = cache(lambda threshold: _count_events(tracks, target.with_threshold(threshold)))

    rates = {}
    for label, usual in target.class_thresholds.items():
        for threshold in sorted({*_THRESHOLDS, usual}, reverse=True):  # downwards, as events merge at low thresholds
            rate = Rate(threshold, count_events(threshold)[label], hours)
            # It goes below the bundle's own only where the whole interval is within the budget.
            feared = rate.per_hour if threshold >= usual else max(rate.interval)
            if feared > budget.per_hour:
                break
            rates[label] = rate
        if label not in rates:
            cause = f"No threshold keeps the background to {budget.per_hour:g} false alarms of {label} an hour."
            raise DataError(f"{cause} Check that it holds none, and label some of its events first.")
    return rates


def _count_events(tracks: Sequence[Track], target: EventTarget) -> Counter[str]:
    return Counter(event.label for track in tracks for event in find_events(track, target))


def _track(predictor: Predictor, path: Path) -> tuple[Track, float]:
    """And the seconds that were analysed."""
    try:
        scored = score_recording(predictor, path)
    except AudioError as error:
        raise DataError(f"{path}: {error}") from error
    return scored.track, scored.audio.analysed_s
