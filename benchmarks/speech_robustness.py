"""Measures how the default speech recipes bear what a phone really sends.

    python benchmarks/speech_robustness.py DATA_DIR OUT_DIR [--set KEY=VALUE]...

DATA_DIR holds emodb/, fluency/ and everyday/. They are stand-ins, and say nothing of colds or sleepiness.
Training never meets these noises and rooms: the noises are recordings, and the rooms come from the image method.
"""

import argparse
import csv
import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

import earbone
import earbone_trainer
from earbone.predictor import Predictor
from earbone_trainer.augmentation.generated import rms
from sounds import MODEL_RATE, read, rows_of

PAIRS = [("neutral", "sadness"), ("happiness", "anger")]
STEADY = {"rain", "helicopter", "sea_waves"}
SPEED_OF_SOUND = 343

Condition = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Conditions:
    def __init__(self, everyday: Path) -> None:
        clips = [read(path) for path, row in rows_of(everyday).items() if row["label"] in STEADY]
        self._noises = [np.trim_zeros(clip) for clip in clips]

    def all(self) -> dict[str, Condition]:
        return {
            "clean": lambda speech, _: speech,
            "room noise before, after or between": self.padded,
            "a second channel of hiss": with_hiss_channel,
            "steady noise at 15 dB": self.in_noise,
            "a reverberant room": in_a_room,
            "the telephone": by_telephone,
        }

    def noise(self, length: int, level: float, rng: np.random.Generator) -> np.ndarray:
        noise = np.resize(self._noises[rng.integers(len(self._noises))], length)
        return noise * level / rms(noise)

    def padded(self, speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        level = rms(speech) * 10 ** (-rng.uniform(35, 40) / 20)
        noise = self.noise(int(rng.uniform(1, 20) * MODEL_RATE), level, rng)
        return np.concatenate([(noise, speech), (speech, noise), (speech, noise, speech)][rng.integers(3)])

    def in_noise(self, speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return speech + self.noise(len(speech), rms(speech) * 10 ** (-15 / 20), rng)


def with_hiss_channel(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.stack([speech, rng.normal(0, rms(speech) / 100, len(speech))])


def in_a_room(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A box whose echoes fall by 60 dB in 0.4 to 0.7 s, with speaker and microphone anywhere in it."""
    size = rng.uniform([3, 3, 2.4], [7, 6, 3])
    source, microphone = rng.uniform(0.5, size - 0.5, (2, 3))
    surface = 2 * (size[0] * size[1] + size[1] * size[2] + size[0] * size[2])
    reflection = np.exp(-0.0805 * size.prod() / (surface * rng.uniform(0.4, 0.7)))  # by Eyring's formula
    orders = np.stack(np.meshgrid(*[np.arange(-30, 31)] * 3), axis=-1).reshape(-1, 3)
    images = orders * size + np.where(orders % 2, size - source, source)
    distances = np.linalg.norm(images - microphone, axis=1)
    delays = ((distances - distances.min()) / SPEED_OF_SOUND * MODEL_RATE).astype(int)
    response = np.bincount(delays, (-reflection) ** np.abs(orders).sum(axis=1) / distances)
    heard = scipy.signal.fftconvolve(speech, response[: MODEL_RATE // 2])
    return heard * rms(speech) / rms(heard)


def by_telephone(speech: np.ndarray, _: np.random.Generator) -> np.ndarray:
    """G.711: from 300 to 3,400 Hz, in 8 bits."""
    band = scipy.signal.ellip(6, 0.5, 60, [300, 3400], "bandpass", fs=MODEL_RATE, output="sos")
    narrow = soxr.resample(scipy.signal.sosfilt(band, speech), MODEL_RATE, 8000)
    file = io.BytesIO()
    soundfile.write(file, 0.5 * narrow / np.abs(narrow).max(), 8000, "ULAW", format="WAV")
    file.seek(0)
    return soxr.resample(*soundfile.read(file), MODEL_RATE)


def score(predictor: Predictor, samples: np.ndarray) -> float:
    """NaN if it is refused for holding no speech. Of two classes, 1 for the positive label and 0 for the other."""
    try:
        result = predictor.predict(samples.astype(np.float32), MODEL_RATE)
    except earbone.AudioError as error:
        if error.code != "no_speech":
            raise
        return np.nan
    return result.score if result.label is None else float(result.label == predictor.manifest.model.target.labels[1])


def scores_under(condition: Condition, clips: dict[Path, Predictor]) -> np.ndarray:
    def one(seed: int, path: Path) -> float:
        return score(clips[path], condition(read(path), np.random.default_rng(seed)))

    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(one, range(len(clips)), clips)))


def trained(recipe: str, task: str, rows: dict[Path, dict[str, str]], out: Path, settings: Sequence[str]):
    table = out / f"{task}.csv"
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "label", "group"])
        writer.writerows([path, row["label"], row["group"]] for path, row in rows.items())
    stored = earbone_trainer.fit(recipe, table, task=task, settings=settings, models=out)
    return earbone.load(task, stored.version, models=out)


def two_classes(data: Path, out: Path, pair: tuple[str, str], settings: Sequence[str]) -> Predictor:
    """Each half of the speakers is scored by a bundle of the other half."""
    rows = {path: row for path, row in rows_of(data / "emodb").items() if row["label"] in pair}
    speakers = sorted({row["group"] for row in rows.values()})
    clips = {}
    for half in (0, 1):
        known = {path: row for path, row in rows.items() if row["group"] not in speakers[half::2]}
        predictor = trained("cold", f"{pair[1]}-{half}", known, out, [*settings, f"target.positive={pair[1]}"])
        clips |= {path: predictor for path in rows if path not in known}
    truth = np.array([rows[path]["label"] == pair[1] for path in clips])
    print(f"\n| {pair[0]} or {pair[1]}, {len(clips)} clips | UAR | Labels changed | Refused |\n" + "| --- " * 4 + "|")
    clean = None
    for name, condition in Conditions(data / "everyday").all().items():
        found = scores_under(condition, clips)
        clean = found if clean is None else clean
        uar = np.mean([np.mean(found[truth == side] == side) for side in (0, 1)])
        print(f"| {name} | {uar:.3f} | {np.mean(found != clean):.1%} | {np.isnan(found).sum()} |", flush=True)
    return predictor


def value(data: Path, out: Path, settings: Sequence[str]) -> Predictor:
    rows = rows_of(data / "fluency")
    known = {path: row for path, row in rows.items() if row["split"] == "train"}
    predictor = trained("sleepiness", "fluency", known, out, settings)
    clips = {path: predictor for path in rows if path not in known}
    truth = np.array([float(rows[path]["label"]) for path in clips])
    print(f"\n| fluency, {len(clips)} clips | Mean error | Refused |\n" + "| --- " * 3 + "|")
    for name, condition in Conditions(data / "everyday").all().items():
        found = scores_under(condition, clips)
        print(f"| {name} | {np.nanmean(np.abs(found - truth)):.3f} | {np.isnan(found).sum()} |", flush=True)
    return predictor


def empty_rooms() -> Iterator[np.ndarray]:
    """White, pink and brown noise from the level of dither upwards, with and without hum."""
    rng = np.random.default_rng(0)
    for slope, level_db, hum, seconds in product((0, 0.5, 1), (-90, -60, -30), (0, 1), (2, 10)):
        length = seconds * MODEL_RATE
        noise = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / np.arange(1, length // 2 + 2) ** slope)
        mains = sum(np.sin(2 * np.pi * 50 * order * np.arange(length) / MODEL_RATE) / order for order in range(1, 8))
        yield (noise / rms(noise) + hum * mains) * 10 ** (level_db / 20)


def refusals(data: Path, predictor: Predictor) -> None:
    print("\n| No speech | Clips | Refused |\n" + "| --- " * 3 + "|")
    for name, clips in (("everyday", map(read, rows_of(data / "everyday"))), ("empty rooms", empty_rooms())):
        found = [score(predictor, samples) for samples in clips]
        print(f"| {name} | {len(found)} | {np.isnan(found).mean():.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)
    for classes in PAIRS:
        two_classes(arguments.data, arguments.out, classes, arguments.set)
    refusals(arguments.data, value(arguments.data, arguments.out, arguments.set))
