"""How often the trainer's 95% intervals hold the truth, by simulation.

    python benchmarks/intervals.py [RUNS]

Each group has 20 clips. Groups differ in their scores' offset, and in how far apart their classes lie.
"""

import sys
from pathlib import Path

import numpy as np
import scipy.special

from earbone.target import Target, TwoClasses, Value
from earbone_trainer.corpus.clips import Item
from earbone_trainer.corpus.rows import Row
from earbone_trainer.evaluation.metrics import evaluation_of, measure_of
from earbone_trainer.evaluation.predictions import Predictions

CLIPS = 20


def drawn(rng: np.random.Generator, groups: int, target: Target) -> Predictions:
    offsets, gains = rng.normal(size=(2, groups)).repeat(CLIPS, axis=1)
    true = rng.random(len(offsets)) if isinstance(target, Value) else np.arange(len(offsets)) % 2
    outputs = (true - 0.5) * (2 + 0.6 * gains) + 0.6 * offsets + rng.normal(size=len(true))
    items = [Item(Row("", Path(), None), (float(own),), str(index // CLIPS)) for index, own in enumerate(true)]
    return Predictions.of(items, target, scipy.special.expit(outputs)[:, None], {})


def main(runs: int) -> None:
    rng = np.random.default_rng(0)
    for target in (TwoClasses(labels=("no", "yes")), Value(lowest=0, highest=1)):
        truth = measure_of(drawn(rng, 10_000, target))(np.arange(10_000 * CLIPS))
        for groups in (4, 8, 20):
            figures = [evaluation_of(drawn(rng, groups, target), "").fused for _ in range(runs)]
            for name, value in truth.items():
                given = [own[name] for own in figures if name in own and own[name].low is not None]
                covered = np.mean([metric.low <= value <= metric.high for metric in given])
                print(f"{groups} groups, {name}: {covered:.0%} of {len(given)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
