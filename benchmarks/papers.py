"""Reruns the papers' tables on the real audio that we have, with shortened schedules.

    python benchmarks/papers.py DATA_DIR OUT_DIR [TABLE...]

DATA_DIR holds orca/, fluency/ and voiced/. Every run is `earbone-train fit` on a paper's own recipe, and its
figures are read from the bundle that it saves. A run whose bundle is in OUT_DIR already is not repeated.
"""

import csv
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

import earbone

SEEDS = (0, 1)
AUGMENTATIONS = {
    "none": [],
    "orca+noise": ["mix_positive_negative=0.5"],
    "orca+orca": ["mix_positive_positive=0.5"],
    "noise+noise": ["mix_negative_negative=0.5"],
    "speed": ["speeds=[0.9, 1.0, 1.1]"],
}
NO_AUGMENTATION = "augmentation={}"
# The orca recipe's small network and 64 mel bands, in place of the paper's large ones.
SMALL = [
    "encoders.*-densenet121.architecture=trunk",
    "encoders.*-densenet121.network=resnet18.a1_in1k",
    "encoders.*-densenet121.schedule={epochs=2, learning_rate=0.005, batch_size=16}",
    "encoders.*-densenet121.examples_per_clip=1",
    "front_ends.mel256.bands=64",
    "front_ends.logmel.bins=64",
    "front_ends.logmel.frames=192",
]
BRIEF_SGD = "{optimiser='sgd', learning_rate=0.01, weight_decay=1e-4, epochs=0.5, batch_size=8}"
BRIEF_AUDEEP = "encoders.audeep.schedule={epochs=1, batch_size=16, learning_rate=0.001}"

Run = tuple[str, str, Path, list[str], list[str]]
"""A name, a recipe, its data, the subsystems to keep and the settings to change."""


BRIEF_LARGE = [f"encoders.logmel-*.schedule={BRIEF_SGD}", "encoders.logmel-*.examples_per_clip=0.5"]


def table_1(data: Path, _: Path) -> Iterator[Run]:
    for network in ("resnet34", "inception_v3", "densenet121"):
        yield f"1-{network}", "orca-2019", data / "orca", [f"logmel-{network}-*"], BRIEF_LARGE


def table_2(data: Path, _: Path) -> Iterator[Run]:
    for seed in SEEDS:
        yield (
            f"2-seed{seed}",
            "orca-2019",
            data / "orca",
            ["*t-densenet121-svm", "logmel-densenet121-svm"],
            [*SMALL, f"seed={seed}"],
        )


def table_3(data: Path, _: Path) -> Iterator[Run]:
    for seed in SEEDS:
        for index, changes in enumerate(AUGMENTATIONS.values()):
            settings = [*SMALL, f"seed={seed}", NO_AUGMENTATION, *(f"augmentation.{change}" for change in changes)]
            yield f"3-{index}-seed{seed}", "orca-2019", data / "orca", ["logmel-densenet121-svm"], settings


def table_4(data: Path, out: Path) -> Iterator[Run]:
    only = ["logmel-densenet121-svm", "channels-densenet121-*"]
    for channels in (4, 8):
        array = simulated_array(data / "orca", out / f".array{channels}", channels)
        brief = [f"encoders.*-densenet121.{change}" for change in ("schedule.epochs=1", "examples_per_clip=0.5")]
        yield f"4-{channels}ch", "orca-2019", array, only, [*SMALL, *brief, f"channels={channels}"]


def table_5(data: Path, _: Path) -> Iterator[Run]:
    baselines, fisher = ["compare-*", "boaw*", "audeep-*"], ["*-fisher-*"]
    settings = [BRIEF_AUDEEP, "encoders.*-fisher.frames_per_component=100", "subsystems.*-gbdt.back_end.rounds=50"]
    for recipe, corpus in (("sleepiness-2019", "fluency"), ("orca-2019", "orca")):
        for name, only in (("baseline", baselines), ("fisher", fisher), ("both", baselines + fisher)):
            yield f"5-{corpus}-{name}", recipe, data / corpus, only, settings
    for name, only in (("deep", ["logmel-*-svm"]), ("deep-fisher", ["logmel-*-svm", *fisher])):
        yield f"5-orca-{name}", "orca-2019", data / "orca", only, settings + BRIEF_LARGE


def table_2017(data: Path, _: Path) -> Iterator[Run]:
    settings = [
        "target.positive=disordered",
        "encoders.*-cnn-*.schedule.epochs=2",
        "encoders.*-cnn-*.schedule.batch_size=8",
    ]
    settings += ["encoders.*-gmm.frames_per_component=50"]
    fusions = {
        "baselines": ["compare-svm", "boaw*", "waveform-*"],
        "fc": ["*-cnn-fc"],
        "gru": ["*-cnn-gru"],
        "cqt-gammatone": ["cqt-cnn-*", "gammatone-cnn-*"],
        "cnn": ["*-cnn-fc", "*-cnn-gru"],
        "cnn-gmm": ["*-cnn-fc", "*-cnn-gru", "*-gmm"],
    }
    for name, only in fusions.items():
        yield f"2017-{name}", "cold-2017", data / "voiced", only, settings


TABLES = {"1": table_1, "2": table_2, "3": table_3, "4": table_4, "5": table_5, "2017": table_2017}


def simulated_array(corpus: Path, folder: Path, channels: int, rate: int = 22_050) -> Path:
    """Each clip on every channel with its own delay and gain, in real noise that differs between the channels.

    The noise is background and vessel clips of the same split, at -5 to 10 dB under the clip.
    """
    if (folder / "labels.csv").exists():
        return folder
    with (corpus / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))

    def at_unit_power(row: dict[str, str]) -> np.ndarray:
        samples = soxr.resample(*soundfile.read(corpus / row["file"]), rate)
        return samples / samples.std()

    quiet = [row for row in rows if row["sound"] in ("background", "vessel")]
    noises = {split: [at_unit_power(row) for row in quiet if row["split"] == split] for split in ("train", "devel")}
    rng = np.random.default_rng(0)
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    for row in rows:
        clip, pool, heard = at_unit_power(row), noises[row["split"]], []
        for choice in rng.choice(len(pool), channels, replace=False):
            delayed = np.pad(clip, (rng.integers(rate // 100), 0))[: len(clip)]  # up to 15 m of water
            noise = np.resize(np.roll(pool[choice], rng.integers(len(pool[choice]))), len(clip))
            heard.append(delayed * 10 ** (rng.uniform(-5, 10) / 20) + noise)
        soundfile.write(folder / row["file"], np.transpose(heard) / np.abs(heard).max() / 2, rate)
    with (folder / "labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["file", "label", "split", "group"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return folder


def report(run: Run, out: Path) -> None:
    name, recipe, data, only, settings = run
    if not list(out.glob(f"{name}/*/manifest.json")):
        command = ["earbone-train", "fit", recipe, "--data", data, "--task", name, "--models", out]
        command += [f"--only={pattern}" for pattern in only] + [f"--set={setting}" for setting in settings]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    devel = earbone.load(name, models=out).manifest.metrics["devel"]
    key = {"orca-2019": "auc", "sleepiness-2019": "spearman", "cold-2017": "uar"}[recipe]
    for system, figures in {"fused": devel.fused, **devel.subsystems}.items():
        figure = figures.get(key)
        shown = f"{figure.value:.3f} ({figure.low:.2f} to {figure.high:.2f})" if figure else "none"
        print(f"{name:22} {system:32} {key} {shown}", flush=True)


if __name__ == "__main__":
    data_dir, out_dir, *wanted = sys.argv[1:]
    for table in wanted or TABLES:
        for one in TABLES[table](Path(data_dir), Path(out_dir)):
            report(one, Path(out_dir))
