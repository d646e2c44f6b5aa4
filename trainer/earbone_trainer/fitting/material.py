"""What an encoder is fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earbone.frontends import FrontEnd
from earbone.frontends.chain import Frames
from earbone.grid import Grid
from earbone.model import Scope
from earbone.parts import Floats
from earbone.target import Target
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.examples.augmentation import Augmentation
from earbone_trainer.examples.sampler import Sampler

_BATCH = 16
_FRAMES_OF_AN_EXAMPLE = 100


@dataclass(frozen=True)
class Material:
    clips: Sequence[Clip]
    target: Target
    scope: Scope
    grid: Grid
    augmentation: Augmentation
    front_ends: dict[str, FrontEnd]
    source: str
    """The front end that the encoder reads."""
    seed: int

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def sampler(self, *, augmented: bool = True) -> Sampler:
        return Sampler(self.clips, self.target, self.grid, self.augmentation if augmented else Augmentation())

    def frames(self, audio: Floats) -> Floats:
        return Frames(self.front_ends, audio)[self.source]

    def blank_frames(self) -> Floats:
        """The frames of a window of noise, for their shape."""
        shape = (1, self.grid.window_s, self.grid.sample_rate)
        return self.frames(self.rng().standard_normal(shape, np.float32))

    def some_frames(self, count: int) -> Floats:
        """(count, bins), drawn from many examples."""
        sampler, rng = self.sampler(), self.rng()

        def drawn() -> Iterator[Floats]:
            while True:
                frames = self.frames(sampler.batch(rng.integers(2**63, size=_BATCH))[0])
                frames = frames[~np.isnan(frames[..., 0])]
                yield from frames[rng.permutation(len(frames))[: _BATCH * _FRAMES_OF_AN_EXAMPLE]]

        return np.fromiter(drawn(), np.dtype((np.float32, self.blank_frames().shape[-1])), count)
