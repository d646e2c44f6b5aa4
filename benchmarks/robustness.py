"""How an orca bundle takes another level or rate, lossy codecs and machines. It needs the ffmpeg program.

python benchmarks/robustness.py DATA_DIR [VERSION]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import earbone
from earbone.predictor import Predictor
from machines import LENGTH, MACHINES
from sounds import MODEL_RATE, compressed, encoded, quiet_sea, read, rows_of

LONGEST_SEA_S = 40
TRIES = 100


def quieter(orca: Predictor, path: Path) -> float:
    samples, rate = soundfile.read(path, dtype="float32")
    return orca.predict(samples * 0.0371, rate).score


def at_48_khz(orca: Predictor, path: Path) -> float:
    """By the short filter, where the clip's own rate takes soxr."""
    samples, rate = soundfile.read(path, dtype="float32")
    return orca.predict(soxr.resample(samples, rate, 48_000), 48_000).score


def through(suffix: str, orca: Predictor, path: Path) -> float:
    with encoded(path, suffix, "-ar", "48000") as copy:
        return orca.predict(copy).score


def moved_scores(orca: Predictor, clips: list[Path]) -> None:
    usual, threshold = np.array([orca.predict(path).score for path in clips]), orca.manifest.model.target.threshold
    changes = {"29 dB quieter": quieter, "48 kHz": at_48_khz}
    changes |= {suffix: partial(through, suffix) for suffix in ("mp3", "m4a", "opus")}
    for name, change in changes.items():
        scores = np.array([change(orca, path) for path in clips])
        moved, flips = np.abs(scores - usual), np.sum((scores >= threshold) != (usual >= threshold))
        print(
            f"{name}: median change {np.median(moved):.4f}, largest {moved.max():.3f}, {flips} of {len(clips)} labels"
        )


def with_a_whine(sea: np.ndarray) -> np.ndarray:
    """Five loud harmonics of exactly 1 kHz, for 2 s in every 8."""
    time = np.arange(len(sea)) / MODEL_RATE
    whine = sum(np.sin(2 * np.pi * 1000 * harmonic * time) for harmonic in range(1, 6))
    return sea + whine * (time % 8 < 2) * np.diff(sea).std()


def false_events(orca: Predictor, seas: list[np.ndarray]) -> None:
    minutes = sum(map(len, seas)) / MODEL_RATE / 60
    conditions = {"as it is": np.asarray, "with a whine": with_a_whine}
    for suffix, kbit_per_s in (("mp3", 32), ("mp3", 24), ("mp3", 16), ("m4a", 24), ("opus", 12)):
        conditions[f"as {suffix} at {kbit_per_s} kbit/s"] = partial(compressed, suffix, kbit_per_s)
    for name, change in conditions.items():
        events = sum(len(orca.predict(change(sea), MODEL_RATE).events) for sea in seas)
        print(f"False events in {minutes:.1f} minutes of sea {name}: {events}")


def machines_flagged(orca: Predictor, seas: list[np.ndarray]) -> None:
    long_enough = [sea for sea in seas if len(sea) >= LENGTH]
    for name, with_machine in {"nothing": lambda _, sea: sea, **MACHINES}.items():
        rng, flagged = np.random.default_rng(1), 0
        for number in range(TRIES):
            sea = long_enough[number % len(long_enough)]
            piece = sea[rng.integers(len(sea) - LENGTH + 1) :][:LENGTH]
            flagged += bool(orca.predict(with_machine(rng, piece), MODEL_RATE).events)
        print(f"Of {TRIES} pieces of sea with {name}, {flagged} have an event")


def main(data: Path, version: str | None = None) -> None:
    orca = earbone.load("orca", version)
    seas = [read(path)[: LONGEST_SEA_S * MODEL_RATE] for path in quiet_sea(data)]
    seas = [sea - sea.mean() for sea in seas]
    machines_flagged(orca, seas)
    false_events(orca, seas)
    moved_scores(orca, [path for path, row in rows_of(data / "orca").items() if row["split"] == "devel"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
