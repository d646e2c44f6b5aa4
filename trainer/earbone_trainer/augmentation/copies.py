"""Augmented copies of whole clips. Each depends on its clip alone, so that every fold can use the same ones."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from earbone.parallel import ordered_map, usable_cores
from earbone.progress import progress
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.cache import Cache, digest
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.derived import derived_clip


def augmented_copies(clips: Sequence[Clip], per_clip: float, data: TrainingData, cache: Cache) -> list[Clip]:
    """With a fraction, that share of the clips gets one more copy."""
    sampler = data.sampler()
    settings = digest("copy", data.augmentation, data.grid, data.seed)

    def copies_of(clip: Clip) -> list[Clip]:
        own_seed = [data.seed, int(clip.digest, 16)]
        count = math.floor(per_clip + np.random.default_rng(own_seed).random())
        copies = []
        for number in range(count):
            make = partial(sampler.augmented, clip, [*own_seed, number])
            copies.append(derived_clip(clip, digest(settings, number), make, cache))
        return [copy for copy in copies if copy]

    by_clip = progress(ordered_map(copies_of, clips, usable_cores()), "Augmenting", len(clips))
    return [copy for copies in by_clip for copy in copies]
