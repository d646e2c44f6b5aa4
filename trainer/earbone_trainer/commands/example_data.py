"""`earbone-train example-data`: small synthetic corpora. They are cartoons, with no orca, cold or sleepiness."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
from numpy.random import Generator

from earbone.errors import DataError
from earbone.parts import Floats
from earbone_trainer.augmentation import effects, generated

SAMPLE_RATE = 16_000

_GROUPS = 8
_DEVEL_GROUPS = 2
_CLIPS_OF_A_GROUP = 6
_RECORDINGS = 6
_MARKS_OF_A_RECORDING = 6
_MARK_EVERY_S = 10

_ClipMaker = Callable[[Generator, Generator, int], tuple[Floats, str]]
"""From the clip's random numbers, its speaker's, and its place in the group: its samples and its label."""


def call(rng: Generator, seconds: float = 1.2) -> Floats:
    """Like a pulsed call: harmonics of about 1 kHz that rise, hold and fall away, with reverberation."""
    length = int(seconds * SAMPLE_RATE)
    contour = np.interp(np.linspace(0, 1, length), [0, 0.15, 0.6, 0.75, 1], [0.7, 1, 1.05, 0.8, 0.6])
    pitch_hz = rng.uniform(900, 1300) * contour * (1 + 0.01 * generated.smooth_curve(rng, length, 30))
    sound = generated.harmonics(pitch_hz.astype(np.float32), rng.uniform(0.4, 1, 8).astype(np.float32), SAMPLE_RATE)
    sound = np.pad(sound * scipy.signal.windows.tukey(length, 0.3), (0, SAMPLE_RATE // 2)).astype(np.float32)
    return effects.filtered(sound, effects.reverberation(rng, len(sound), SAMPLE_RATE), len(sound))


def _engine(rng: Generator) -> Floats:
    length = int(rng.uniform(4, 6) * SAMPLE_RATE)
    pitch_hz = rng.uniform(90, 130) * (1 + 0.005 * generated.smooth_curve(rng, length, 8))
    sound = generated.harmonics(pitch_hz.astype(np.float32), rng.uniform(0.3, 1, 7).astype(np.float32), SAMPLE_RATE)
    return np.asarray(sound * scipy.signal.windows.tukey(length, 0.1), np.float32)


def _knocks(rng: Generator) -> Floats:
    period = int(rng.uniform(0.15, 0.25) * SAMPLE_RATE)
    decay = np.exp(-np.arange(period) / (0.008 * SAMPLE_RATE))
    knocks = rng.standard_normal((rng.integers(6, 10), period)) * decay
    return np.asarray(8 * knocks.ravel(), np.float32)


def _sea(rng: Generator, _: Generator, index: int) -> tuple[Floats, str]:
    is_orca = index % 2 == 1
    samples = generated.coloured_noise(rng, 3 * SAMPLE_RATE)
    sound = call(rng, rng.uniform(0.7, 1.5)) if is_orca else generated.nuisance(rng, SAMPLE_RATE, SAMPLE_RATE)
    start = rng.integers(len(samples) - len(sound))
    samples[start : start + len(sound)] += sound * rng.uniform(0.4, 1.5)
    return samples, "orca" if is_orca else "noise"


def _hum(rng: Generator, speaker: Generator, syllables_per_s: float, dullness: float) -> Floats:
    time = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    pitch_hz = speaker.uniform(100, 220) * (1 + 0.08 * generated.smooth_curve(rng, len(time), 8))
    timbre = np.arange(1, 40) ** -dullness * speaker.lognormal(sigma=0.3, size=39)
    voice = generated.harmonics(pitch_hz.astype(np.float32), timbre, SAMPLE_RATE)
    voice *= np.sin(2 * np.pi * syllables_per_s * time + rng.uniform(0, 6)).clip(0)
    return effects.mixed(voice, generated.coloured_noise(rng, len(time)), 0.02)


def _cold(rng: Generator, speaker: Generator, index: int) -> tuple[Floats, str]:
    has_cold = index % 2 == 1
    dullness = rng.normal(1.8 if has_cold else 1.0, 0.15)
    return _hum(rng, speaker, rng.uniform(3, 5), dullness), "cold" if has_cold else "no_cold"


def _sleepiness(rng: Generator, speaker: Generator, _: int) -> tuple[Floats, str]:
    level = int(rng.integers(1, 10))
    return _hum(rng, speaker, 6.5 - level / 2, 0.8 + level / 10), str(level)


_CLIP_MAKERS: dict[str, _ClipMaker] = {"orca": _sea, "cold": _cold, "sleepiness": _sleepiness}
EVENT_MAKERS: dict[str, Callable[[Generator], Floats]] = {"call": call, "engine": _engine, "knocks": _knocks}


def write_example_corpus(task: str, folder: Path) -> None:
    tasks = [*_CLIP_MAKERS, "events"]
    if task not in tasks:
        raise DataError(f"There is example data for {', '.join(tasks)}, and none for '{task}'.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DataError(f"{folder} is not empty. Name a new folder, so that nothing is overwritten.")
    folder.mkdir(parents=True, exist_ok=True)
    if task in _CLIP_MAKERS:
        _write_clips(_CLIP_MAKERS[task], folder)
    else:
        _write_annotated_recordings(folder)


def _write_clips(make: _ClipMaker, folder: Path) -> None:
    (folder / "audio").mkdir()
    rows = [["file", "label", "split", "group", "synthetic"]]
    for group, index in np.ndindex(_GROUPS, _CLIPS_OF_A_GROUP):
        samples, label = make(np.random.default_rng([1, group, index]), np.random.default_rng(group), index)
        name = f"audio/synthetic_{group}_{index}.wav"
        _write_audio(folder / name, samples)
        rows.append([name, label, "devel" if group < _DEVEL_GROUPS else "train", f"group{group}", "true"])
    _write_table(folder / "labels.csv", rows, ",")


def _write_annotated_recordings(folder: Path) -> None:
    labels = list(EVENT_MAKERS)
    for recording in range(_RECORDINGS):
        rng = np.random.default_rng([2, recording])
        samples = generated.coloured_noise(rng, _MARKS_OF_A_RECORDING * _MARK_EVERY_S * SAMPLE_RATE)
        rows: list[list[object]] = [["Selection", "Begin Time (s)", "End Time (s)", "Annotation", "Synthetic"]]
        for index in range(_MARKS_OF_A_RECORDING):
            label = labels[(recording + index) % len(labels)]
            sound = EVENT_MAKERS[label](rng)
            start = int((index * _MARK_EVERY_S + rng.uniform(1, 3)) * SAMPLE_RATE)
            end = start + len(sound)
            samples[start:end] += sound * rng.uniform(0.7, 2)
            rows.append([index + 1, round(start / SAMPLE_RATE, 3), round(end / SAMPLE_RATE, 3), label, "true"])
        _write_audio(folder / f"synthetic_{recording}.wav", samples)
        _write_table(folder / f"synthetic_{recording}.Table.1.selections.txt", rows, "\t")


def _write_audio(path: Path, samples: Floats) -> None:
    soundfile.write(path, 0.5 * samples / np.abs(samples).max(), SAMPLE_RATE)


def _write_table(path: Path, rows: Sequence[Sequence[object]], separator: str) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
