"""Small synthetic corpora, for trying the trainer. They are cartoons: no orca, cold or sleepiness is in them."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
from numpy.random import Generator

from earbone.parts import Floats
from earbone_trainer.errors import DataError
from earbone_trainer.examples import effects, generated

SAMPLE_RATE = 16_000
_GROUPS, _DEVEL_GROUPS, _CLIPS_OF_A_GROUP = 8, 2, 6


def call(rng: Generator, seconds: float = 1.2) -> Floats:
    """Like a pulsed call: harmonics of about 1 kHz that rise, hold and fall away, with reverberation."""
    length = int(seconds * SAMPLE_RATE)
    contour = np.interp(np.linspace(0, 1, length), [0, 0.15, 0.6, 0.75, 1], [0.7, 1, 1.05, 0.8, 0.6])
    pitch_hz = rng.uniform(900, 1300) * contour * (1 + 0.01 * generated.smooth_curve(rng, length, 30))
    sound = generated.harmonics(pitch_hz.astype(np.float32), rng.uniform(0.4, 1, 8).astype(np.float32), SAMPLE_RATE)
    sound = np.pad(sound * scipy.signal.windows.tukey(length, 0.3), (0, SAMPLE_RATE // 2)).astype(np.float32)
    return effects.filtered(sound, effects.reverberation(rng, len(sound), SAMPLE_RATE), len(sound))


def _sea(rng: Generator, _: Generator, index: int) -> tuple[Floats, str]:
    samples = generated.coloured_noise(rng, 3 * SAMPLE_RATE)
    sound = call(rng, rng.uniform(0.7, 1.5)) if index % 2 else generated.nuisance(rng, SAMPLE_RATE, SAMPLE_RATE)
    samples[rng.integers(len(samples) - len(sound)) :][: len(sound)] += sound * rng.uniform(0.4, 1.5)
    return samples, "orca" if index % 2 else "noise"


def _hum(rng: Generator, speaker: Generator, syllables_per_s: float, dullness: float) -> Floats:
    time = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    pitch_hz = speaker.uniform(100, 220) * (1 + 0.08 * generated.smooth_curve(rng, len(time), 8))
    timbre = np.arange(1, 40) ** -dullness * speaker.lognormal(sigma=0.3, size=39)
    voice = generated.harmonics(pitch_hz.astype(np.float32), timbre, SAMPLE_RATE)
    voice *= np.sin(2 * np.pi * syllables_per_s * time + rng.uniform(0, 6)).clip(0)
    return effects.mixed(voice, generated.coloured_noise(rng, len(time)), 0.02)


def _cold(rng: Generator, speaker: Generator, index: int) -> tuple[Floats, str]:
    dullness = rng.normal(1.8 if index % 2 else 1.0, 0.15)
    return _hum(rng, speaker, rng.uniform(3, 5), dullness), "cold" if index % 2 else "no_cold"


def _sleepiness(rng: Generator, speaker: Generator, _: int) -> tuple[Floats, str]:
    level = int(rng.integers(1, 10))
    return _hum(rng, speaker, 6.5 - level / 2, 0.8 + level / 10), str(level)


_MAKERS: dict[str, Callable[[Generator, Generator, int], tuple[Floats, str]]] = {
    "orca": _sea,
    "cold": _cold,
    "sleepiness": _sleepiness,
}


def write_example_corpus(task: str, folder: Path) -> None:
    if task not in _MAKERS:
        raise DataError(f"There is example data for {', '.join(_MAKERS)}, and none for '{task}'.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DataError(f"{folder} is not empty. Name a new folder, so that nothing is overwritten.")
    (folder / "audio").mkdir(parents=True)
    rows = [["file", "label", "split", "group", "synthetic"]]
    for group, index in np.ndindex(_GROUPS, _CLIPS_OF_A_GROUP):
        samples, label = _MAKERS[task](np.random.default_rng([1, group, index]), np.random.default_rng(group), index)
        name = f"audio/synthetic_{group}_{index}.wav"
        soundfile.write(folder / name, 0.5 * samples / np.abs(samples).max(), SAMPLE_RATE)
        rows.append([name, label, "devel" if group < _DEVEL_GROUPS else "train", f"group{group}", "true"])
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
