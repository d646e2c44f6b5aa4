"""Measures the default speech recipes beside the ComParE baseline, on the same folds. It needs the opensmile extra.

    python benchmarks/speech.py accuracy|speed DATA_DIR OUT_DIR

DATA_DIR holds emodb/, voiced/ and fluency/. They are stand-ins, and say nothing of colds or sleepiness.
"""

import json
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import earbone
from common import command

WHOLE_CLIPS = ["--only=compare-svm", "--set=grid.window_s=10", "--set=grid.step_s=10", "--set=tuning.on=folds"]


def train(*arguments: object) -> bytes:
    return subprocess.check_output([command("earbone-train"), *map(str, arguments)], stderr=subprocess.DEVNULL)


def show(name: str, printed: bytes, key: str) -> None:
    evaluation = json.loads(printed)
    for system, figures in {"fused": evaluation["fused"], **evaluation["subsystems"]}.items():
        print(
            "{:26} {:34} {} {value:.3f} ({low:.2f} to {high:.2f})".format(name, system, key, **figures[key]), flush=True
        )


def accuracy(data: Path, out: Path) -> None:
    for recipe, options in (("sleepiness", []), ("sleepiness-2019", WHOLE_CLIPS)):
        places = ["--data", data / "fluency", "--models", out]
        version = train("fit", recipe, "--task", recipe, *places, *options).decode().split("Saved ")[1].splitlines()[0]
        printed = train("evaluate", recipe, "--version", Path(version).name, *places, "--json")
        show(f"fluency {recipe}", printed, "spearman")
    for corpus, folds in (("emodb", 10), ("voiced", 5)):
        for recipe, options in (("cold", []), ("quick", []), ("cold-2017", WHOLE_CLIPS)):
            places = ["--data", data / corpus, "--report", out / f"{corpus}-{recipe}.html"]
            show(f"{corpus} {recipe}", train("crossval", recipe, "--folds", folds, *places, *options, "--json"), "uar")


def speed(data: Path, _: Path) -> None:
    """Training from an empty cache on every core, and then scoring 5 s on one."""
    clip = np.resize(soundfile.read(next((data / "emodb" / "audio").iterdir()))[0], 5 * 16_000)
    for recipe, corpus in (("cold", "voiced"), ("sleepiness", "fluency"), ("quick", "emodb")):
        with tempfile.TemporaryDirectory() as scratch:
            started = time.perf_counter()
            train("fit", recipe, "--data", data / corpus, "--models", scratch, "--cache", Path(scratch, ".cache"))
            trained_s, predictor = time.perf_counter() - started, earbone.load(recipe, models=scratch)
            scored_s = np.median(timeit.repeat(partial(predictor.predict, clip, 16_000), number=1, repeat=20))
            print(f"{recipe} on {corpus}: trained in {trained_s:.0f} s, scores 5 s in {scored_s * 1000:.0f} ms")


if __name__ == "__main__":
    Path(sys.argv[3]).mkdir(exist_ok=True)
    {"accuracy": accuracy, "speed": speed}[sys.argv[1]](*map(Path, sys.argv[2:]))
