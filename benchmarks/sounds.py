"""Reads real clips, for the benchmarks that mix their own audio."""

import csv
from pathlib import Path

import numpy as np
import soxr

from earbone.audio.blocks import Block
from earbone.audio.decode import decode

MODEL_RATE = 16_000


def rows_of(corpus: Path) -> dict[Path, dict[str, str]]:
    with (corpus / "labels.csv").open(newline="") as file:
        return {(corpus / row["file"]).resolve(): row for row in csv.DictReader(file)}


def read(path: Path) -> np.ndarray:
    """The first channel, at the models' rate."""
    blocks = [block for block in decode(path) if isinstance(block, Block)]
    samples = np.nan_to_num(np.concatenate([block.samples[0] for block in blocks]))
    return soxr.resample(samples, blocks[0].sample_rate, MODEL_RATE)


def loudest(seconds: float, samples: np.ndarray) -> np.ndarray:
    """By the power of its differences, which plays down rumble."""
    length = min(int(seconds * MODEL_RATE), len(samples) - 1)
    energy = np.r_[0, np.cumsum(np.diff(samples) ** 2, dtype=np.float64)]
    start = np.argmax(energy[length:] - energy[:-length])
    return samples[start : start + length]
