"""What an encoder is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbone.frontends import FrontEnd
from earbone.frontends.base import present
from earbone.frontends.chain import Frames
from earbone.grid import Grid
from earbone.model import Scope
from earbone.parts import Floats
from earbone.target import Target
from earbone_trainer.augmentation.sampler import Sampler, draw_seeds
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.recipes.augmentation import Augmentation

_BATCH = 16
_FRAMES_OF_AN_EXAMPLE = 100


@dataclass(frozen=True)
class TrainingData:
    clips: Sequence[Clip]
    target: Target
    scope: Scope
    grid: Grid
    augmentation: Augmentation
    front_ends: dict[str, FrontEnd]
    source: str
    """The front end that the encoder reads."""
    channels: int
    """Of an array that a network is to take together."""
    seed: int

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def sampler(self, *, augmented: bool = True) -> Sampler:
        return Sampler(self.clips, self.target, self.grid, self.augmentation if augmented else Augmentation())

    def frames(self, audio: Floats) -> Floats:
        return Frames(self.front_ends, audio)[self.source]

    def noise_frames(self, seconds: int | None = None) -> Floats:
        """The frames of noise, by default a window of it, for their shape."""
        shape = (1, seconds or self.grid.window_s, self.grid.sample_rate)
        return self.frames(self.rng().standard_normal(shape, np.float32))

    def some_frames(self, count: int) -> tuple[Floats, Floats]:
        """At least `count` frames (frames, bins) from many examples, and their examples' targets (frames, outputs)."""
        sampler = self.sampler()
        rng = self.rng()
        frames: list[Floats] = []
        targets: list[Floats] = []
        while len(targets) < count:
            audio, batch_targets = sampler.batch(draw_seeds(rng, _BATCH))
            for example, target in zip(self.frames(audio), batch_targets, strict=True):
                chosen = rng.permutation(present(example))[:_FRAMES_OF_AN_EXAMPLE].copy()
                frames.append(chosen)
                targets += [target] * len(chosen)
        return np.concatenate(frames), np.array(targets, np.float32)
