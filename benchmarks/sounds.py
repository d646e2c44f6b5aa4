"""Reads real clips and makes false alarms, for the benchmarks that mix their own audio."""

import csv
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator

from earbone.audio.blocks import Block
from earbone.audio.decode import decode
from earbone_trainer.augmentation import faint
from earbone_trainer.augmentation.generated import harmonics, rms, smooth_curve

MODEL_RATE = 16_000


def rows_of(corpus: Path) -> dict[Path, dict[str, str]]:
    with (corpus / "labels.csv").open(newline="") as file:
        return {(corpus / row["file"]).resolve(): row for row in csv.DictReader(file)}


def read(path: Path) -> np.ndarray:
    """The first channel, at the models' rate."""
    blocks = [block for block in decode(path) if isinstance(block, Block)]
    samples = np.nan_to_num(np.concatenate([block.samples[0] for block in blocks]))
    return soxr.resample(samples, blocks[0].sample_rate, MODEL_RATE)


@contextmanager
def encoded(path: Path, suffix: str, *options: str) -> Iterator[Path]:
    """A copy that the ffmpeg program has written."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"copy.{suffix}")
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", path, *options, copy], check=True)
        yield copy


def compressed(suffix: str, kbit_per_s: int, samples: np.ndarray) -> np.ndarray:
    with tempfile.NamedTemporaryFile(suffix=".wav") as plain:
        soundfile.write(plain.name, 0.5 * samples / np.abs(samples).max(), MODEL_RATE)
        with encoded(Path(plain.name), suffix, "-b:a", f"{kbit_per_s}k") as copy:
            return read(copy)


def quiet_sea(data: Path) -> list[Path]:
    with (data / "sea" / "recordings.csv").open(newline="") as file:
        return [data / "sea" / row["file"] for row in csv.DictReader(file) if row["remark"] != "calls are visible"]


def loudest(seconds: float, samples: np.ndarray) -> np.ndarray:
    return faint.loudest(samples, int(seconds * MODEL_RATE))


def in_noise(sound: np.ndarray, noise: np.ndarray, rng: Generator) -> np.ndarray:
    """From 2 s on, at -5 to 15 dB. The noise is measured by its differences, which plays down rumble."""
    mix = noise.copy()
    mix[2 * MODEL_RATE :][: len(sound)] += sound * rms(np.diff(noise)) * 10 ** (rng.uniform(-5, 15) / 20)
    return mix


def squeak(rng: Generator) -> np.ndarray:
    """A fender that rubs: a rough, wavering note that rises and falls."""
    length = int(rng.uniform(0.4, 1.2) * MODEL_RATE)
    arch = np.sin(np.linspace(0, np.pi, length))
    pitch = rng.uniform(700, 1100) * (1 + rng.uniform(0.1, 0.3) * arch + 0.02 * smooth_curve(rng, length, 20))
    return harmonics(pitch, rng.lognormal(0, 0.4, 7) / np.arange(1, 8) ** 0.5, MODEL_RATE) * arch**0.5


def winch(rng: Generator) -> np.ndarray:
    """A motor that spins up, holds its speed and runs down."""
    length = int(rng.uniform(1, 2.2) * MODEL_RATE)
    speed = np.interp(np.linspace(0, 1, length), [0, rng.uniform(0.1, 0.3), 0.8, 1], [0.6, 1, 1, 0.8])
    pitch = rng.uniform(1200, 1700) * speed * (1 + 0.004 * smooth_curve(rng, length, 40))
    return harmonics(pitch, rng.lognormal(0, 0.4, 5), MODEL_RATE) * np.hanning(length) ** 0.3
