"""Measures the trainer's peak memory on generated audio of the size of the 2017 cold corpus.

    python benchmarks/scale.py SCRATCH_DIR RECIPE [OPTION...]

That is 28,652 clips of 3 to 10 s at 16 kHz, in the challenge's layout. It needs about 25 GB in SCRATCH_DIR.
The clips are noise and tones: only the memory and the time mean anything.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

from common import children_peak_mib, command

RATE = 16_000
SPLITS = {"train": 9505, "devel": 9596, "test": 9551}


def write_corpus(folder: Path) -> None:
    rng, lines = np.random.default_rng(0), ["file_name\tCold (upper respiratory tract infection)"]
    noise = rng.integers(-2000, 2000, 600 * RATE, np.int16)
    tone = (200 * np.sin(np.arange(10 * RATE) * 0.2)).astype(np.int16)
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    for split, count in SPLITS.items():
        for index in range(count):
            name, length, marked = f"{split}_{index:04}.wav", rng.integers(3 * RATE, 10 * RATE), rng.random() < 0.1
            samples = noise[rng.integers(len(noise) - length) :][:length] + marked * tone[:length]
            soundfile.write(folder / "wav" / name, samples, RATE)
            lines += [f"{name}\t{'C' if marked else 'NC'}"] * (split != "test")
    (folder / "lab").mkdir()
    (folder / "lab" / "ComParE2017_Cold.tsv").write_text("\n".join(lines))


if __name__ == "__main__":
    scratch, recipe, *options = Path(sys.argv[1]), *sys.argv[2:]
    if not (scratch / "corpus" / "lab").exists():
        write_corpus(scratch / "corpus")
    places = [f"--data={scratch / 'corpus'}", f"--models={scratch / 'models'}", f"--cache={scratch / 'cache'}"]
    started = time.perf_counter()
    subprocess.run([command("earbone-train"), "fit", recipe, *places, *options], check=True, stdout=subprocess.DEVNULL)
    cache_gib = sum(path.stat().st_size for path in (scratch / "cache").rglob("*")) / 2**30
    minutes = (time.perf_counter() - started) / 60
    print(f"Peak memory {children_peak_mib() / 1024:.1f} GiB, cache {cache_gib:.1f} GiB, {minutes:.0f} minutes")
