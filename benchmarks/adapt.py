"""How well `earbone-train adapt` removes a site's false alarms, what that costs in calls, and how long it takes.

    python benchmarks/adapt.py DATA_DIR [SEED]

The false alarms are generated, over real background from devel. Only those that the shipped bundle flags count.
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator

import earbone
from common import command
from earbone_trainer.augmentation.generated import rms
from sounds import squeak, winch

RATE, CLIP_S, NEW = 16_000, 6, 200
ORCA = earbone.load("orca")


def false_alarms(kind: Callable[[Generator], np.ndarray], count: int, noises: list, rng: Generator) -> list[np.ndarray]:
    found, tried = [], 0
    while len(found) < count:
        clip, sound, tried = np.resize(noises[rng.integers(len(noises))], CLIP_S * RATE), kind(rng), tried + 1
        start = rng.integers(RATE, len(clip) - RATE - len(sound))
        clip[start : start + len(sound)] += sound * rms(clip) * 10 ** (rng.uniform(-5, 15) / 20)
        found += [0.5 * clip / np.abs(clip).max()] * bool(ORCA.predict(clip, RATE).events)
    print(f"{kind.__name__}: {count} of {tried} fool the shipped bundle")
    return found


def adapted(clips: list[np.ndarray]):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "labels", "noise").mkdir(parents=True)
        for number, clip in enumerate(clips):
            soundfile.write(Path(scratch, "labels", "noise", f"{number}.wav"), clip, RATE)
        options = [f"--data={scratch}/labels", f"--models={scratch}/models", f"--cache={scratch}/cache"]
        started = time.perf_counter()
        subprocess.run([command("earbone-train"), "adapt", "orca", *options], check=True, capture_output=True)
        print(f"  adapted on {len(clips)} labels in {time.perf_counter() - started:.1f} s")
        version = next(Path(scratch, "models", "orca").glob("*.html")).stem
        return earbone.load("orca", version, models=Path(scratch, "models"))


def devel(data: Path) -> tuple[list[Path], list[np.ndarray]]:
    """The calls that the shipped bundle finds, and backgrounds in which it finds nothing."""
    with (data / "orca" / "labels.csv").open(newline="") as file:
        rows = {data / "orca" / row["file"]: row for row in csv.DictReader(file) if row["split"] == "devel"}
    calls = [path for path, row in rows.items() if row["label"] == "orca" and ORCA.predict(path).events]
    quiet = [path for path, row in rows.items() if row["sound"] in ("background", "vessel")]
    return calls, [soxr.resample(*soundfile.read(path), RATE) for path in quiet if not ORCA.predict(path).events]


if __name__ == "__main__":
    rng, (calls, noises) = np.random.default_rng(int((sys.argv[2:] or [1])[0])), devel(Path(sys.argv[1]))
    everything = []
    for kind in (squeak, winch):
        everything += (clips := false_alarms(kind, 250, noises, rng))
        new = adapted(clips[:30])
        removed = sum(not new.predict(clip, RATE).events for clip in clips[-NEW:])
        kept = sum(bool(new.predict(path).events) for path in calls)
        print(f"  removed {removed} of {NEW} new ones, and still finds {kept} of {len(calls)} devel calls")
    new = adapted(everything)
    print(f"  that still finds {sum(bool(new.predict(path).events) for path in calls)} of {len(calls)} devel calls")
