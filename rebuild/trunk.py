"""Teaches the trunk that comes with Earbone to name the sounds that animals.py has cut.

    python rebuild/trunk.py ANIMALS_DIR [EXAMPLES]

It replaces the weights in the package. Examples are augmented as band powers, which is far quicker than as audio.
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import nn
from torch.nn import functional

from earbone.parallel import ordered_map, usable_cores
from earbone_trainer.augmentation.generated import log_uniform, smooth_curve
from earbone_trainer.fitting.front_ends import build_front_ends
from earbone_trainer.networks.animals import AnimalTrunk
from earbone_trainer.networks.training import DEVICE, mixed_precision, optimise
from earbone_trainer.networks.trunk import embed
from earbone_trainer.recipes.encoders import ANIMAL_WEIGHTS, Schedule
from earbone_trainer.recipes.loading import load_recipe

EXAMPLES = 720_000
SCHEDULE = Schedule(batch_size=48, learning_rate=0.004, label_smoothing=0.1, dropout=0.1)
RECIPE = load_recipe("orca", [], [])
FRONT_ENDS = build_front_ends(RECIPE.front_ends, RECIPE.grid)
FRAMES_PER_S, BANDS = RECIPE.front_ends["mel"].frames_per_s, RECIPE.front_ends["mel"].bands
FRAMES = RECIPE.grid.window_s * FRAMES_PER_S
MOST_SHIFT_BANDS = 4
PROMINENCE_DB = (3, 30)
STRONGEST_CELLS = 100


def band_powers(samples: np.ndarray) -> np.ndarray:
    """(frames, bands)"""
    powers = FRONT_ENDS["mel"](RECIPE.grid.into_seconds(samples[None])).reshape(-1, BANDS)
    return powers[~np.isnan(powers[:, 0])]


class Examples:
    """A class is a kind of sound at one speed. Those with many excerpts are drawn less often than their share."""

    def __init__(self, folder: Path) -> None:
        with (folder / "labels.csv").open(newline="", encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
        classes = [(row["label"], row["speed"]) for row in rows]
        sizes = Counter(classes)
        self.outputs = len(sizes)
        self._targets = np.array([*map({name: index for index, name in enumerate(sizes)}.get, classes)])
        self._cumulative = np.cumsum([sizes[name] ** -0.6 for name in classes])
        self._powers = [band_powers(soundfile.read(folder / row["file"], dtype="float32")[0]) for row in rows]
        self._backgrounds = [np.quantile(powers, 0.3, axis=0) for powers in self._powers]
        noise = band_powers(np.random.default_rng(0).standard_normal(600 * RECIPE.grid.sample_rate, np.float32))
        self._noise = noise / noise.mean(axis=0)

    def batch(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Decibels (examples, seconds, frames, bands), and the index of each example's class."""
        rng = np.random.default_rng(seed)
        chosen = np.searchsorted(self._cumulative, rng.random(SCHEDULE.batch_size) * self._cumulative[-1])
        powers = np.stack([self._example(rng, index) for index in chosen])
        return FRONT_ENDS["logmel"](powers.reshape(len(chosen), -1, FRAMES_PER_S, BANDS)), self._targets[chosen]

    def _example(self, rng: np.random.Generator, index: int) -> np.ndarray:
        background = self._backgrounds[index]
        sound = stretched(rng, self._powers[index])
        if rng.random() < 0.3:
            sound = echoing(rng, sound)
        powers = self._some_noise(rng) * background
        powers[rng.integers(FRAMES - len(sound) + 1) :][: len(sound)] = sound
        if rng.random() < 0.6:
            powers += self._masking(rng, powers - 4 * background) * self._some_noise(rng)
        if rng.random() < 0.15:
            powers[:, rng.integers(int(0.7 * BANDS), BANDS) :] = 0
        shift = rng.integers(-MOST_SHIFT_BANDS, MOST_SHIFT_BANDS + 1)
        return powers[:, (np.arange(BANDS) + shift).clip(0, BANDS - 1)]

    def _some_noise(self, rng: np.random.Generator) -> np.ndarray:
        return self._noise[rng.integers(len(self._noise) - FRAMES) :][:FRAMES]

    @staticmethod
    def _masking(rng: np.random.Generator, sound: np.ndarray) -> np.ndarray:
        """A noise spectrum that leaves the sound's strongest cells in view."""
        colour = 10 ** (np.linspace(0, rng.uniform(-3, 0.5), BANDS) + 0.3 * smooth_curve(rng, BANDS, 8))
        colour = colour.astype(np.float32)
        strong = np.partition(sound / colour, -STRONGEST_CELLS, axis=None)[-STRONGEST_CELLS]
        return colour * max(strong, 0) / 10 ** (rng.uniform(*PROMINENCE_DB) / 10)


def stretched(rng: np.random.Generator, powers: np.ndarray) -> np.ndarray:
    """A window's worth at most, a little faster or slower."""
    frames = np.arange(0, len(powers), log_uniform(rng, 0.85, 1.18)).astype(int)
    return powers[frames[rng.integers(max(0, len(frames) - FRAMES) + 1) :][:FRAMES]]


def echoing(rng: np.random.Generator, powers: np.ndarray) -> np.ndarray:
    lags = np.subtract.outer(*[np.arange(len(powers), dtype=np.float32)] * 2)
    decay = np.tril(np.exp(-(np.abs(lags) / log_uniform(rng, 0.5, 6)).clip(max=20)), -1)
    return powers + (decay * log_uniform(rng, 0.03, 0.5)) @ powers


def main(folder: Path, count: int) -> None:
    torch.manual_seed(0)
    examples = Examples(folder)
    network = AnimalTrunk(pretrained=False).to(memory_format=torch.channels_last)
    features = 2 * network.features
    head = nn.Sequential(nn.BatchNorm1d(features), nn.Dropout(SCHEDULE.dropout), nn.Linear(features, examples.outputs))
    steps = count // SCHEDULE.batch_size

    def losses() -> Iterator[torch.Tensor]:
        for frames, targets in ordered_map(examples.batch, range(steps), usable_cores()):
            with mixed_precision():
                outputs = head(embed(network, frames))
            wanted = torch.from_numpy(targets).to(DEVICE)
            yield functional.cross_entropy(outputs.float(), wanted, label_smoothing=SCHEDULE.label_smoothing)

    optimise([network, head], losses().__next__, SCHEDULE, steps, f"Learning {examples.outputs} classes")
    torch.save(network.half().state_dict(), ANIMAL_WEIGHTS)
    print(f"Wrote {ANIMAL_WEIGHTS}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else EXAMPLES)
