"""Times each built-in recipe's training and scoring, and the trainer's other commands.

    python benchmarks/recipes.py DATA_DIR

Commands start from cold with an empty cache, and use every core. Scoring is of speech, on one. The papers' recipes
need a GPU at full size, so one main subsystem of each is trained briefly on example data. new_site.py trains `orca`.
"""

import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import soundfile
import torch
from threadpoolctl import threadpool_limits

import earbone
from common import command, write_recording
from earbone.grid import SHORTEST_S
from earbone.parallel import ordered_map, usable_cores
from speed import paper_2019

BRIEFLY = "--set=encoders.*-cnn-fc.schedule.epochs=1", "--set=encoders.*121.schedule={epochs=0.1, batch_size=2}"


def seconds_of(folder: Path, *arguments: object) -> float:
    with tempfile.TemporaryDirectory() as cache:
        options = [f"--cache={cache}"] * (arguments[0] != "example-data")
        options += [f"--models={folder}"] * (arguments[0] in ("fit", "evaluate"))
        started = time.perf_counter()
        subprocess.run([command("earbone-train"), *map(str, arguments), *options], check=True, capture_output=True)
        return time.perf_counter() - started


def speed_of(score, minute: Path) -> float:
    return 60 / min(timeit.repeat(partial(score, minute), number=1, repeat=2))


def main(data: Path, folder: Path) -> None:
    for task in ("orca", "cold", "sleepiness"):
        seconds_of(folder, "example-data", task, folder / f"example-{task}")
    trials = {
        "quick": [data / "emodb"],
        "cold": [data / "voiced"],
        "sleepiness": [data / "fluency"],
        "cold-2017": [folder / "example-cold", "--only=cqt-cnn-fc", BRIEFLY[0]],
        "sleepiness-2019": [folder / "example-sleepiness", "--only=concatenated-fisher-svm"],
        "orca-2019": [folder / "example-orca", "--only=logmel-densenet121-svm", BRIEFLY[1]],
    }
    speech = sorted((data / "emodb" / "audio").iterdir())[:30]
    minute, short = (write_recording(folder / f"{seconds}.wav", seconds, clips=speech) for seconds in (60, 5))
    print("| Recipe | Data | Training | Scoring 5 s | Times real time |\n| --- | --- | --- | --- | --- |")
    for recipe, (corpus, *options) in trials.items():
        took_s = seconds_of(folder, "fit", recipe, f"--task={recipe}", f"--data={corpus}", *options)
        predict = earbone.load(recipe, models=folder).predict
        short_ms, speed = 1000 * min(timeit.repeat(partial(predict, short), number=1)), speed_of(predict, minute)
        print(f"| `{recipe}` | {corpus.name} | {took_s:.0f} s | {short_ms:.0f} ms | {speed:,.0f} |", flush=True)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        reference = speed_of(paper_2019(window_s=5, step_s=3), minute)
    print(f"\nThe last on librosa with torch: {reference:.0f} times real time. Our gain: {speed / reference:.2f}")

    clips = [path for path in (data / "orca" / "audio").iterdir() if soundfile.info(path).duration >= SHORTEST_S]
    started = time.perf_counter()
    list(ordered_map(earbone.load("orca").predict, clips, usable_cores()))
    floor_s = time.perf_counter() - started
    took_s = seconds_of(folder, "evaluate", "orca", f"--data={data}/orca", "--split=all", "--skip-unusable")
    print(f"evaluate orca, on every clip: {took_s:.1f} s. Scoring them in a running Python: {floor_s:.1f} s.")
    took_s = seconds_of(folder, "crossval", "quick", f"--data={data}/emodb", f"--report={folder}/report.html")
    print(f"crossval quick, five folds of emodb: {took_s:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
