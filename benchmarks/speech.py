"""Measures the default speech recipes beside the ComParE baseline, on the same folds. It needs the opensmile extra.

    python benchmarks/speech.py DATA_DIR OUT_DIR

DATA_DIR holds emodb/, voiced/ and fluency/. They are stand-ins, and say nothing of colds or sleepiness.
"""

import json
import subprocess
import sys
from pathlib import Path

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


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    accuracy(Path(sys.argv[1]), Path(sys.argv[2]))
