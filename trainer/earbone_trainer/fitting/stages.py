"""A recipe's encoders and back ends, fitted on one set of clips and cached by content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from earbone.backends import BackEnd
from earbone.frontends.chain import lineage
from earbone.model import Embedder
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats, Part
from earbone.scoring.runs import cut_runs
from earbone.scoring.summary import Pooled
from earbone.scoring.windows import usable_seconds
from earbone.target import Target
from earbone_trainer.cache import Cache, digest
from earbone_trainer.corpus.clips import Clip, fingerprint
from earbone_trainer.fitting.encoders import FittedEncoder
from earbone_trainer.fitting.material import Material
from earbone_trainer.progress import progress
from earbone_trainer.recipe import Recipe

_BATCH = 16


class _BackEnds(Part):
    fitted: list[BackEnd]


@dataclass
class Stages:
    recipe: Recipe
    target: Target
    clips: Sequence[Clip]
    cache: Cache
    _encoders: dict[str, FittedEncoder] = field(default_factory=dict)

    def material(self, encoder: str) -> Material:
        recipe, source = self.recipe, self.recipe.encoders[encoder].source
        front_ends = lineage(recipe.built_front_ends, source)
        return Material(
            self.clips, self.target, recipe.scope, recipe.grid, recipe.augmentation, front_ends, source, recipe.seed
        )

    def _key(self, encoder: str) -> str:
        material = self.material(encoder)
        settings = (material.target, material.scope, material.grid, material.augmentation, material.seed)
        return digest(self.recipe.encoders[encoder], material.front_ends, fingerprint(self.clips), *settings)

    def fitted(self, encoder: str) -> FittedEncoder:
        if encoder not in self._encoders:
            recipe, material = self.recipe.encoders[encoder], self.material(encoder)
            self._encoders[encoder] = self.cache.part(self._key(encoder), FittedEncoder, lambda: recipe.fit(material))
        return self._encoders[encoder]

    def embedder(self, *encoders: str) -> Embedder:
        return Embedder(
            grid=self.recipe.grid,
            front_ends={k: v for name in encoders for k, v in self.material(name).front_ends.items()},
            encoders={name: self.fitted(name).encoder for name in encoders},
        )

    def embed(self, encoder: str, clips: Sequence[Clip]) -> Iterator[tuple[Floats, Floats]]:
        """For each clip, the embeddings of its analysed windows on every channel, and their seconds."""
        embedder = self.embedder(encoder)
        key = digest(embedder)

        def windows_of(clip: Clip) -> Floats:
            parts = []
            for run in cut_runs(clip.pieces(), embedder.grid, embedder.context):
                seconds = usable_seconds(run)
                for channel in np.flatnonzero(seconds.any(axis=1)):
                    embeddings = embedder(run.audio[channel, None], run.windows)[encoder][0]
                    parts.append(np.column_stack([embeddings, seconds[channel]]))
            return np.concatenate(parts)

        def load(clip: Clip) -> tuple[Floats, Floats]:
            table = self.cache.array(digest(key, clip.digest), lambda: windows_of(clip))
            return table[:, :-1], np.where(np.isnan(table[:, 0]), 0, table[:, -1])

        return progress(ordered_map(load, clips, usable_cores()), f"Embedding with {encoder}", len(clips))

    def examples(self, encoder: str) -> tuple[Floats, Floats]:
        """What back ends are fitted on: embeddings (examples, dimensions) on disk, and their targets."""
        count = self.recipe.back_end_examples

        def write(file: BinaryIO) -> None:
            tables = self._drawn_examples(encoder, count) if count else self._clip_examples(encoder)
            for index, table in enumerate(tables):
                if not index:
                    file.write(np.int32(table.shape[1]).tobytes())
                file.write(table[np.isfinite(table).all(axis=1)].astype(np.float32).tobytes())

        path = self.cache.file(digest("examples", self._key(encoder), count), write)
        table = np.memmap(path, np.float32, "r", offset=4).reshape(-1, np.fromfile(path, np.int32, 1)[0])
        return table[:, :-1], np.array(table[:, -1])

    def _clip_examples(self, encoder: str) -> Iterator[Floats]:
        """Each clip's mean embedding, on which a linear back end gives the mean of its windows."""
        for clip, (embeddings, seconds) in zip(self.clips, self.embed(encoder, self.clips), strict=True):
            yield np.r_[Pooled(embeddings[:, None], seconds).reduce("clip").outputs[0], clip.target][None]

    def _drawn_examples(self, encoder: str, count: int) -> Iterator[Floats]:
        material, embedder = self.material(encoder), self.embedder(encoder)
        sampler = material.sampler()
        sampler.focus = self.fitted(encoder).focus
        seeds = np.random.default_rng([material.seed, 1]).integers(2**63, size=(-(-count // _BATCH), _BATCH))

        def embed(seeds: np.ndarray) -> Floats:
            audio, targets = sampler.batch(seeds)
            return np.column_stack([embedder(audio, material.grid.windows(1))[encoder][:, 0], targets])

        return progress(ordered_map(embed, seeds, usable_cores()), f"Embedding with {encoder}", len(seeds))

    def back_ends(self, subsystem: str, settings: Sequence[float]) -> list[BackEnd]:
        """The subsystem's back end, fitted with each of these settings."""
        recipe = self.recipe.subsystems[subsystem]

        def fit() -> _BackEnds:
            return _BackEnds(fitted=recipe.back_end.fit(*self.examples(recipe.encoder), self.target, settings))

        key = digest(self._key(recipe.encoder), self.recipe.back_end_examples, recipe.back_end, settings)
        return self.cache.part(key, _BackEnds, fit).fitted
