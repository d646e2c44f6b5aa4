"""Writes the table that the orca bundle is fitted on.

    python rebuild/orca_corpus.py DATA_DIR ANIMALS_DIR OUT_DIR

It has all of `orca/`. Further negatives are `everyday/`, a third of `fluency/`, `sea/` where no call is visible, and
some of the excerpts that animals.py has cut: those that fool the first orca bundle most, and others at random.
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import earbone
from earbone.grid import SHORTEST_S
from earbone.parallel import ordered_map, usable_cores
from earbone.progress import progress

FIRST_BUNDLE = "20270104-e4b121e1"
HARDEST_ANIMALS = 2500
OTHER_ANIMALS = 1500
SEA_PIECE_S = 30


class Row(NamedTuple):
    file: Path
    group: str
    sound: str
    label: str = "noise"
    split: str = "train"
    start_s: float | None = None
    end_s: float | None = None


def rows_of(table: Path) -> dict[Path, dict[str, str]]:
    with table.open(newline="", encoding="utf-8") as file:
        return {(table.parent / row["file"]).resolve(): row for row in csv.DictReader(file)}


def underwater(data: Path) -> Iterator[Row]:
    for file, row in rows_of(data / "orca" / "labels.csv").items():
        if float(row["duration_s"]) > SHORTEST_S:
            yield Row(file, row["group"], row["sound"], row["label"], row["split"])
    for file, row in rows_of(data / "sea" / "recordings.csv").items():
        if row["remark"] != "calls are visible":
            seconds = int(float(row["duration_s"]))
            for start_s in range(0, seconds, SEA_PIECE_S):
                end_s = min(start_s + SEA_PIECE_S, seconds)
                yield Row(file, f"sea_{row['group']}", "sea", start_s=start_s, end_s=end_s)


def in_air(data: Path) -> Iterator[Row]:
    for file in rows_of(data / "everyday" / "labels.csv"):
        yield Row(file, "everyday", "everyday")
    for file in list(rows_of(data / "fluency" / "labels.csv"))[::3]:
        yield Row(file, "fluency", "speech")


def animals(folder: Path) -> Iterator[Row]:
    """They are one group, so that they are drawn less often than their number would have it."""
    files = [file for file, row in rows_of(folder / "labels.csv").items() if row["split"] == "train"]
    first = earbone.load("orca", FIRST_BUNDLE)
    scores = ordered_map(lambda file: first.predict(file).score, files, usable_cores())
    hardest, rest = np.split(np.argsort(list(progress(scores, "Scoring", len(files))))[::-1], [HARDEST_ANIMALS])
    for index in sorted([*hardest, *np.random.default_rng(0).choice(rest, OTHER_ANIMALS, replace=False)]):
        yield Row(files[index], "animals", "animal")


def main(data: Path, animals_folder: Path, out: Path) -> None:
    rows = [*underwater(data), *in_air(data), *animals(animals_folder)]
    out.mkdir(parents=True, exist_ok=True)
    with (out / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Row._fields, *rows])
    print(f"Wrote {len(rows)} rows to {out / 'labels.csv'}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
