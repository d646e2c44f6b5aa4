"""How well the `events` recipe names real sounds from recordings that it has not heard, and how long it trains.

    python benchmarks/events.py DATA_DIR [--sets NAME...] [--seeds N...] [KEY=VALUE...]

Sounds of three kinds are planted at 0 to 15 dB in half an hour of generated noise, and marked in Raven tables. One in
five lies over another. The recipe is fitted on that from an empty cache. It is tried on 20 minutes that are made alike
from a third of each kind's groups, which were left out. The seed draws the groups, the noise and the places.

A sound is found if an event of its class overlaps it. It is named rightly if, besides, no event over it that is of
an absent class scores higher. An event is false if it overlaps no sound of its class.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
import soundfile
from numpy.random import Generator

import earbone
from common import command
from earbone.result import Event
from earbone_trainer.augmentation.generated import coloured_noise, rms
from sounds import MODEL_RATE, loudest, read, rows_of

SETS = {  # the corpus, the column that names a kind, and the kinds
    "brief": ("everyday", "label", ["dog_bark", "baby_cry", "clock_tick"]),
    "steady": ("everyday", "label", ["helicopter", "rain", "sea_waves"]),
    "mixed": ("everyday", "label", ["dog_bark", "baby_cry", "helicopter"]),
    "whales": ("orca", "sound", ["orca", "humpback", "dolphin"]),
}
RECORDING_S = 300
SLOT_S = 15
LONGEST_SOUND_S = 5
SHORTEST_SOUND_S = 0.5

Groups = dict[str, list[np.ndarray]]


class Mark(NamedTuple):
    start_s: float
    end_s: float
    label: str


def sounds_of(data: Path, name: str) -> dict[str, Groups]:
    corpus, column, kinds = SETS[name]
    sounds = {kind: defaultdict(list) for kind in kinds}
    for path, row in rows_of(data / corpus).items():
        if row[column] in kinds:
            sound = without_quiet_ends(loudest(LONGEST_SOUND_S, read(path)))
            if len(sound) >= SHORTEST_SOUND_S * MODEL_RATE:
                sounds[row[column]][row["group"]].append(sound)
    return sounds


def without_quiet_ends(samples: np.ndarray) -> np.ndarray:
    samples = samples - samples.mean()
    loud = np.flatnonzero(np.abs(samples) > 0.03 * np.abs(samples).max())
    sound = samples[loud[0] : loud[-1]]
    return sound * scipy.signal.windows.tukey(len(sound), 0.05)


def split_groups(sounds: dict[str, Groups], rng: Generator) -> tuple[dict[str, Groups], dict[str, Groups]]:
    """A group that has several kinds is on one side for all of them."""
    is_left_out: dict[str, bool] = {}
    for groups in sounds.values():
        free = [group for group in rng.permutation(sorted(groups)) if group not in is_left_out]
        is_left_out |= {group: index % 3 == 0 for index, group in enumerate(free)}

    def side(left_out: bool) -> dict[str, Groups]:
        return {
            kind: {group: clips for group, clips in groups.items() if is_left_out[group] == left_out}
            for kind, groups in sounds.items()
        }

    return side(False), side(True)


def level(samples: np.ndarray) -> float:
    """Above 100 Hz, as some recordings are mostly rumble."""
    return rms(scipy.signal.sosfilt(scipy.signal.butter(4, 100, "highpass", fs=MODEL_RATE, output="sos"), samples))


def recording(sounds: dict[str, Groups], rng: Generator) -> tuple[np.ndarray, list[Mark]]:
    samples = coloured_noise(rng, RECORDING_S * MODEL_RATE)
    noise_level = level(samples)
    marks = []
    for slot_s in range(0, RECORDING_S, SLOT_S):
        around_s = slot_s + rng.uniform(1, SLOT_S - LONGEST_SOUND_S - 3)
        for kind in rng.permutation(sorted(sounds))[: 2 if rng.random() < 1 / 9 else 1]:
            clips = sounds[kind][rng.choice(sorted(sounds[kind]))]
            sound = clips[rng.integers(len(clips))]
            start = int((around_s + rng.random()) * MODEL_RATE)
            end = start + len(sound)
            samples[start:end] += sound * noise_level / level(sound) * 10 ** (rng.uniform(0, 15) / 20)
            marks.append(Mark(start / MODEL_RATE, end / MODEL_RATE, str(kind)))
    return 0.5 * samples / np.abs(samples).max(), marks


def write_corpus(folder: Path, sounds: dict[str, Groups], rng: Generator) -> None:
    folder.mkdir()
    for number in range(1800 // RECORDING_S):
        samples, marks = recording(sounds, rng)
        soundfile.write(folder / f"{number}.wav", samples, MODEL_RATE)
        with (folder / f"{number}.Table.1.selections.txt").open("w", newline="") as file:
            csv.writer(file, delimiter="\t").writerows([("Begin Time (s)", "End Time (s)", "Annotation"), *marks])


def overlap(one: Mark | Event, other: Mark | Event) -> bool:
    return one.start_s < other.end_s and other.start_s < one.end_s


def judge(marks: list[Mark], events: list[Event]) -> list[int]:
    """The sounds, those found, those named rightly, and the false events."""
    false = [e for e in events if not any(overlap(e, mark) and e.label == mark.label for mark in marks)]
    found = named = 0
    for mark in marks:
        own = [event.score for event in events if overlap(event, mark) and event.label == mark.label]
        rivals = [event.score for event in false if overlap(event, mark)]
        found += bool(own)
        named += max(own, default=0) > max(rivals, default=0)
    return [len(marks), found, named, len(false)]


def trial(sounds: dict[str, Groups], seed: int, settings: list[str]) -> str:
    rng = np.random.default_rng(seed)
    known, left_out = split_groups(sounds, rng)
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch, "data"), known, rng)
        options = [f"--{name}={scratch}/{name}" for name in ("data", "models", "cache")]
        options += [f"--set={setting}" for setting in settings]
        started = time.perf_counter()
        subprocess.run([command("earbone-train"), "fit", "events", *options], check=True, capture_output=True)
        training_s = time.perf_counter() - started
        detector = earbone.load("events", models=Path(scratch, "models"))
    tests = [recording(left_out, rng) for _ in range(1200 // RECORDING_S)]
    counts = [judge(marks, detector.predict(samples, MODEL_RATE).events) for samples, marks in tests]
    planted, found, named, false = np.sum(counts, axis=0)
    return f"{training_s:.0f} s | {planted} | {found / planted:.0%} | {named / planted:.0%} | {false}"


def main(data: Path, sets: list[str], seeds: list[int], settings: list[str]) -> None:
    print("| Set | Seed | Training | Sounds | Found | Named rightly | False events |\n" + "| --- " * 7 + "|")
    for name in sets:
        sounds = sounds_of(data, name)
        for seed in seeds:
            print(f"| {name} | {seed} | {trial(sounds, seed, settings)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    main(**vars(parser.parse_args()))
