"""How the shipped orca bundle takes another level, another sample rate and lossy codecs. It needs the ffmpeg program.

python benchmarks/robustness.py DATA_DIR
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

import earbone

ORCA = earbone.load("orca")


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
