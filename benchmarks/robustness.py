"""How the shipped orca bundle takes another level or rate, lossy codecs and a whine. It needs the ffmpeg program.

python benchmarks/robustness.py DATA_DIR
"""

import csv
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

import earbone
from earbone.result import Result
from sounds import MODEL_RATE, quiet_sea, read

ORCA = earbone.load("orca")
LONGEST_SEA_S = 40


def files_of(corpus: Path, split: str) -> list[Path]:
    with (corpus / "labels.csv").open(newline="") as file:
        return [corpus / row["file"] for row in csv.DictReader(file) if row["split"] == split]


def quieter(path: Path) -> float:
    samples, rate = soundfile.read(path, dtype="float32")
    return ORCA.predict(samples * 0.0371, rate).score


def at_48_khz(path: Path) -> float:
    """By the short filter, where the clip's own rate takes soxr."""
    samples, rate = soundfile.read(path, dtype="float32")
    return ORCA.predict(soxr.resample(samples, rate, 48_000), 48_000).score


def through(path: Path, suffix: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        encoded = Path(folder, f"clip.{suffix}")
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", path, "-ar", "48000", encoded], check=True)
        return ORCA.predict(encoded).score


def as_it_is(sea: np.ndarray) -> Result:
    return ORCA.predict(sea, MODEL_RATE)


def compressed(suffix: str, kbit_per_s: int, sea: np.ndarray) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        plain, coded = Path(folder, "sea.wav"), Path(folder, f"sea.{suffix}")
        soundfile.write(plain, 0.3 * sea / np.abs(sea).max(), MODEL_RATE, "FLOAT")
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", plain, "-b:a", f"{kbit_per_s}k", coded], check=True)
        return ORCA.predict(coded)


def with_a_whine(sea: np.ndarray) -> Result:
    """Five harmonics of exactly 1 kHz, for 2 s in every 8, as from a recorder that writes to its card."""
    time = np.arange(len(sea)) / MODEL_RATE
    whine = sum(np.sin(2 * np.pi * 1000 * harmonic * time) for harmonic in range(1, 6))
    return as_it_is(sea + whine * (time % 8 < 2) * np.diff(sea).std())


def false_events(data: Path) -> None:
    seas = [read(path)[: LONGEST_SEA_S * MODEL_RATE] for path in quiet_sea(data)]
    minutes = sum(map(len, seas)) / MODEL_RATE / 60
    conditions = {"as it is": as_it_is, "with a whine": with_a_whine}
    for suffix, kbit_per_s in (("mp3", 32), ("mp3", 24), ("mp3", 16), ("m4a", 24), ("opus", 12)):
        conditions[f"as {suffix} at {kbit_per_s} kbit/s"] = partial(compressed, suffix, kbit_per_s)
    for name, score in conditions.items():
        events = sum(len(score(sea - sea.mean()).events) for sea in seas)
        print(f"False events in {minutes:.1f} minutes of sea {name}: {events}")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    devel = files_of(data / "orca", "devel")
    usual, threshold = np.array([ORCA.predict(path).score for path in devel]), ORCA.manifest.model.target.threshold
    changes = {"29 dB quieter": [quieter(path) for path in devel], "48 kHz": [at_48_khz(path) for path in devel]}
    changes |= {suffix: [through(path, suffix) for path in devel] for suffix in ("mp3", "m4a", "opus")}
    for name, scores in changes.items():
        moved, flips = np.abs(scores - usual), np.sum((np.array(scores) >= threshold) != (usual >= threshold))
        print(
            f"{name}: median change {np.median(moved):.4f}, largest {moved.max():.3f}, {flips} of {len(devel)} labels"
        )
    false_events(data)
