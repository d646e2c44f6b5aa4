"""A scan's folder, as it stands: its bundle, its survey and its review."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from earbone.bundle.manifest import Manifest
from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.grid import Grid
from earbone.predictor import Predictor
from earbone.scans.database import read_scan
from earbone.target import EventTarget, Threshold, TwoClasses
from earbone_service.results.verdicts import Verdicts
from earbone_service.storage.reviews import Label, Reviews
from earbone_service.timeline.survey import Survey
from earbone_service.timeline.surveying import make_survey, survey_of

USUAL_BOUT_GAP_S = 600


@dataclass(frozen=True)
class ScanResult:
    folder: Path
    settings: dict[str, Any]
    manifest: Manifest
    target: EventTarget
    """With the scan's latest thresholds."""
    survey: Survey

    @classmethod
    def read(cls, folder: Path, models: Path, first_path: str = "") -> "ScanResult":
        """With `first_path`, only the files from that one on are surveyed."""
        with read_scan(folder) as scan:
            settings = scan.settings
            if "task" not in settings:
                raise EarboneError("no_scan", f"The scan in {folder} has not begun. Run `earbone scan` again.")
            manifest = shared_bundle(models, settings["task"], settings["version"])
            target = Predictor(manifest).with_threshold(settings.get("threshold")).require_events()
            grid = manifest.model.embedder.grid
            survey = make_survey(scan, grid, target, first_path) if first_path else survey_of(scan, grid, target)
        return cls(folder, settings, manifest, target, survey)

    def is_current(self) -> bool:
        with read_scan(self.folder) as scan:
            return scan.settings == self.settings

    @property
    def is_live(self) -> bool:
        """Whether `watch` made it."""
        return bool(self.settings.get("is_live"))

    @property
    def grid(self) -> Grid:
        return self.manifest.model.embedder.grid

    @property
    def reviews(self) -> Reviews:
        return Reviews(self.folder, only_class=self.target.positives[0])

    def verdicts(self, labels: list[Label] | None = None) -> Verdicts:
        return Verdicts(self.survey, self.reviews.labels() if labels is None else labels, self.grid.window_s)

    def warnings(self) -> Iterator[str]:
        """What keeps an hour without events from meaning what it seems to."""
        band_hz = self.manifest.model.band_hz
        rates = [file.sample_rate for file in self.survey.files.values() if file.sample_rate]
        if low := [rate for rate in rates if rate < 2 * band_hz]:
            yield (
                f"{len(low)} of {len(rates)} files are sampled too slowly for the model, which listens up to"
                f" {band_hz:g} Hz. The slowest stops at {min(low) / 2:g} Hz. They count as effort, and may hide calls."
            )
        yield from (notice.message for notice in self.manifest.notices)

    def bout_gap_s(self, line: int) -> float:
        """By default it reaches across one pause of a duty cycle, in which nothing could be heard."""
        stated = self.settings.get("bout_gap_s")
        return USUAL_BOUT_GAP_S + self.survey.lines[line].pause_s if stated is None else float(stated)


def stored_threshold(target: EventTarget) -> Threshold:
    return target.threshold if isinstance(target, TwoClasses) else target.class_thresholds


@lru_cache(16)
def shared_bundle(models: Path, task: str, version: str) -> Manifest:
    return Store(models).load(task, version)
