"""Times the papers' front ends on 3 s at 16 kHz, on one core, beside their Python references.

python benchmarks/front_ends.py
"""

import timeit
import warnings
from functools import partial

import librosa
import numpy as np
from gammatone.gtgram import gtgram
from spafe.features.cqcc import cqcc
from spafe.features.rplp import plp, rplp
from threadpoolctl import threadpool_limits

from earbone.frontends.chain import Frames
from earbone_trainer.fitting.front_ends import build_front_ends
from earbone_trainer.recipes.loading import load_recipe

RATE = 16_000
SAMPLES = np.random.default_rng(0).standard_normal(3 * RATE, np.float32)
ROWS = [  # our recipe and front end, and the reference
    (
        "cold-2017",
        "cqt-power",
        "librosa.cqt",
        partial(librosa.cqt, SAMPLES, sr=RATE, fmin=15.5, n_bins=863, bins_per_octave=96, hop_length=128),
    ),
    ("cold-2017", "cqcc", "spafe's cqcc", partial(cqcc, SAMPLES, RATE, num_ceps=20)),
    ("cold-2017", "gammatone-power", "gammatone's gtgram", partial(gtgram, SAMPLES, RATE, 0.025, 0.01, 128, 50)),
    ("sleepiness-2019", "plp-cepstrum", "spafe's plp", partial(plp, SAMPLES, RATE, order=20)),
    ("sleepiness-2019", "rasta-cepstrum", "spafe's rplp", partial(rplp, SAMPLES, RATE, order=20)),
]


def milliseconds(work: object) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=10))


def compute(front_ends: dict, name: str) -> np.ndarray:
    return Frames(front_ends, SAMPLES.reshape(1, 3, RATE))[name]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Front end | Earbone | Reference | Times as fast |\n| --- | --- | --- | --- |")
    with threadpool_limits(1):
        for recipe, name, source, reference in ROWS:
            loaded = load_recipe(recipe)
            ours = milliseconds(partial(compute, build_front_ends(loaded.front_ends, loaded.grid), name))
            theirs = milliseconds(reference)
            print(f"| `{name}` | {ours:.1f} ms | {source}, {theirs:.0f} ms | {theirs / ours:.0f} |")
