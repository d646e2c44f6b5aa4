"""The figures of a detector on whole recordings."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path

from earbone.bundle.manifest import Metric
from earbone.parts import Part
from earbone.scans.names import NameReader
from earbone.target import EventTarget, MultiLabel
from earbone_trainer.evaluation.intervals import FEWEST_GROUPS, counted_rate, counted_share
from earbone_trainer.evaluation.recordings.annotated import Annotated
from earbone_trainer.evaluation.recordings.outcomes import Outcome, outcomes_of

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
_PERIODS_S = {"minute": 60, "hour": 3600}
_STRETCHES_OF_A_RECORDING = 10
_SHARES = {
    "recall": ("found", "calls"),
    "precision": ("true_of_complete", "events_of_complete"),
    **{
        f"{period}_{name}": (f"{period}_both", f"{period}_{side}")
        for period in _PERIODS_S
        for name, side in (("recall", "called"), ("precision", "flagged"))
    },
}

_Unit = tuple[str, int]
"""A group, or a stretch of one: what the intervals take to be independent."""
_Judged = Sequence[tuple[Annotated, list[Outcome]]]


class Counts(Part):
    calls: int
    calls_found: int
    events: int
    false_events: int
    unjudged_events: int
    """They are not among `events`."""
    metrics: dict[str, Metric]
    """All but `recall` are of the recordings that are annotated in full."""


class AtThreshold(Counts):
    label: str
    threshold: float


class RecordingFigures(Counts):
    """The counts are over all classes."""

    description: str
    files: int
    partly_annotated: int
    hours: float
    thresholds: dict[str, float]
    intervals_over: str
    classes: dict[str, Counts]
    """Where there are many."""
    false_events_by_label: dict[str, int]
    by_threshold: list[AtThreshold]


def figures_of(recordings: Sequence[Annotated], target: EventTarget, caveat: str = "") -> RecordingFigures:
    counter = _Counter(recordings)
    judged = _judged(recordings, target)
    thresholds = sorted({*_THRESHOLDS, *target.class_thresholds.values()})
    by_threshold = []
    for threshold in thresholds:
        there = _judged(recordings, target.with_threshold(threshold))
        for label, usual in target.class_thresholds.items():
            if threshold in (*_THRESHOLDS, usual):
                counts = counter.count(_of_class(there, label))
                by_threshold.append(AtThreshold(**dict(counts), label=label, threshold=threshold))
    labels = target.positives if isinstance(target, MultiLabel) else ()
    under = Counter(outcome.under for _, own in judged for outcome in own if outcome.kind == "false_event")
    return RecordingFigures(
        **dict(counter.count(judged)),
        description=f"{len(recordings)} whole recordings{caveat}",
        files=len(recordings),
        partly_annotated=sum(not recording.is_complete for recording in recordings),
        hours=sum(recording.analysed_s for recording in recordings) / 3600,
        thresholds=target.class_thresholds,
        intervals_over=counter.independent,
        classes={label: counter.count(_of_class(judged, label)) for label in labels},
        false_events_by_label=dict(under.most_common()),
        by_threshold=sorted(by_threshold, key=lambda row: row.label),
    )


def _judged(recordings: Sequence[Annotated], target: EventTarget) -> _Judged:
    return [(recording, list(outcomes_of(recording, target))) for recording in recordings]


def _of_class(judged: _Judged, label: str) -> _Judged:
    return [(recording, [outcome for outcome in own if outcome.label == label]) for recording, own in judged]


class _Counter:
    """Counts within groups. If they are too few for an interval, it counts within stretches of each recording."""

    def __init__(self, recordings: Sequence[Annotated]) -> None:
        groups = len({recording.group for recording in recordings})
        has_groups = groups >= FEWEST_GROUPS
        self._stretches = 1 if has_groups else _STRETCHES_OF_A_RECORDING
        self.independent = f"{groups} groups" if has_groups else f"{self._stretches} stretches of each recording"
        self._origins = _origins([recording.path for recording in recordings])
        self._hours = defaultdict[_Unit, float](float)
        for recording in recordings:
            for stretch in range(self._stretches if recording.is_complete else 0):
                self._hours[recording.group, stretch] += recording.analysed_s / 3600 / self._stretches

    def count(self, judged: _Judged) -> Counts:
        tallies = defaultdict[str, Counter[_Unit]](Counter)
        for recording, outcomes in _each_call_once(judged):
            for outcome in outcomes:
                unit = self._unit(recording, outcome)
                for name in _tallied_as(outcome, recording):
                    tallies[name][unit] += 1
        for period, period_s in _PERIODS_S.items():
            called = self._periods(judged, ("found", "missed"), period_s)
            flagged = self._periods(judged, ("true_event", "false_event"), period_s)
            flagged |= {key: called[key] for key in called.keys() & flagged.keys()}
            tallies[f"{period}_called"].update(called.values())
            tallies[f"{period}_flagged"].update(flagged.values())
            tallies[f"{period}_both"].update(called[key] for key in called.keys() & flagged.keys())

        metrics = {}
        for name, (hits, trials) in _SHARES.items():
            metrics[name] = counted_share(
                [tallies[hits][unit] for unit in tallies[trials]], [*tallies[trials].values()]
            )
        false_events = [tallies["false_of_complete"][unit] for unit in self._hours]
        metrics["false_events_per_hour"] = counted_rate(false_events, [*self._hours.values()])
        return Counts(
            calls=tallies["calls"].total(),
            calls_found=tallies["found"].total(),
            events=tallies["true_event"].total() + tallies["false_event"].total(),
            false_events=tallies["false_event"].total(),
            unjudged_events=tallies["unjudged_event"].total(),
            metrics={name: metric for name, metric in metrics.items() if metric},
        )

    def _unit(self, recording: Annotated, outcome: Outcome) -> _Unit:
        stretch = int(self._stretches * outcome.span.start_s / recording.track.end_s[-1])
        return recording.group, min(stretch, self._stretches - 1)

    def _periods(self, judged: _Judged, kinds: Sequence[str], period_s: int) -> dict[tuple[Path, str, int], _Unit]:
        """The minutes or hours that outcomes of these kinds overlap, for each class."""
        periods = {}
        for recording, outcomes in judged:
            site, origin_s = self._origins[recording.path]
            for outcome in outcomes:
                if recording.is_complete and outcome.kind in kinds:
                    first, end = ((origin_s + time_s) / period_s for time_s in outcome.span)
                    for number in range(math.floor(first), math.ceil(end)):
                        periods[site, outcome.label, number] = self._unit(recording, outcome)
        return periods


def _each_call_once(judged: _Judged) -> _Judged:
    """A mark that runs into the next file is a row in each, of one line of its table. Either may be found."""
    kept: dict[int, Outcome] = {}
    for _, outcomes in judged:
        for outcome in outcomes:
            if outcome.row and (id(outcome.row.cells) not in kept or outcome.kind == "found"):
                kept[id(outcome.row.cells)] = outcome
    return [
        (recording, [own for own in outcomes if own.row is None or kept[id(own.row.cells)] is own])
        for recording, outcomes in judged
    ]


def _tallied_as(outcome: Outcome, recording: Annotated) -> list[str]:
    if outcome.row:
        return [outcome.kind, "calls"]
    if not recording.is_complete:
        return [outcome.kind]
    return [
        outcome.kind,
        "events_of_complete",
        "true_of_complete" if outcome.kind == "true_event" else "false_of_complete",
    ]


def _origins(paths: Sequence[Path]) -> dict[Path, tuple[Path, float]]:
    """Files of one folder and recorder share the clock in their names. Any other file counts from its own start."""
    origins = {path: (path, 0.0) for path in paths}
    for path, name in NameReader().read_all(map(str, paths)).items():
        if name:
            origins[Path(path)] = Path(*name.series), name.time.replace(tzinfo=UTC).timestamp()
    return origins
