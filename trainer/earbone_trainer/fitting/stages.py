"""A recipe's encoders and back ends, fitted on one set of clips and cached by content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from earbone.backends import BackEnd
from earbone.frontends.chain import lineage
from earbone.model import Embedder
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats, Part
from earbone.progress import progress
from earbone.scoring.summary import Pooled
from earbone.scoring.windows import embed_windows
from earbone.target import Target
from earbone_trainer.cache import Cache, digest, file_digest
from earbone_trainer.corpus.clips import Clip, fingerprint
from earbone_trainer.errors import DataError, RecipeError
from earbone_trainer.examples.augmentation import Augmentation
from earbone_trainer.examples.sampler import draw_seeds
from earbone_trainer.fitting.encoders import NetworkRecipe, OnnxRecipe
from earbone_trainer.fitting.material import FittedEncoder, Material
from earbone_trainer.recipes.recipe import Recipe

_BATCH = 8


class _BackEnds(Part):
    candidates: list[BackEnd]


@dataclass
class Stages:
    recipe: Recipe
    target: Target
    clips: Sequence[Clip]
    cache: Cache
    _encoders: dict[str, FittedEncoder] = field(default_factory=dict)

    def check(self) -> None:
        """Try every front end, and fetch or build every network, so that no fault waits behind hours of work."""
        for name, encoder in self.recipe.encoders.items():
            try:
                self.material(name).noise_frames()
                encoder.check(self.material(name))
            except (ValueError, IndexError) as error:
                raise RecipeError(f"The encoder '{name}' cannot work on '{encoder.source}': {error}.") from error
            if not encoder.learns:
                self.fitted(name)
        if any(subsystem.back_end.kind == "trees" for subsystem in self.recipe.subsystems.values()):
            try:
                import_module("lightgbm")
            except OSError as error:
                raise RecipeError(f"LightGBM needs the system's OpenMP library (libgomp1, libomp): {error}") from error

    def material(self, name: str) -> Material:
        recipe, encoder = self.recipe, self.recipe.encoders[name]
        return Material(
            clips=self.clips,
            target=self.target,
            scope=recipe.scope,
            grid=recipe.grid,
            augmentation=recipe.augmentation if encoder.augments else Augmentation(),
            front_ends=lineage(recipe.built_front_ends, encoder.source),
            source=encoder.source,
            channels=recipe.channels if isinstance(encoder, NetworkRecipe) and encoder.channels != "each" else 1,
            seed=recipe.seed,
        )

    def _data_key(self, name: str) -> str:
        material = self.material(name)
        settings = (material.target, material.scope, material.augmentation, material.channels, material.seed)
        return digest(fingerprint(self.clips), *settings)

    def encoder_key(self, name: str) -> str:
        encoder = self.recipe.encoders[name]
        settings = encoder.model_dump(mode="json", exclude={"examples_per_clip", "most_examples"})
        content = file_digest(encoder.file) if isinstance(encoder, OnnxRecipe) else None
        data = self._data_key(name) if encoder.learns else None
        return digest(settings, content, self.material(name).front_ends, self.recipe.grid, data)

    def fitted(self, name: str) -> FittedEncoder:
        if name not in self._encoders:
            encoder, material = self.recipe.encoders[name], self.material(name)
            self._encoders[name] = self.cache.part(self.encoder_key(name), FittedEncoder, lambda: encoder.fit(material))
        return self._encoders[name]

    def embedder(self, *names: str) -> Embedder:
        return Embedder(
            grid=self.recipe.grid,
            front_ends={key: part for name in names for key, part in self.material(name).front_ends.items()},
            encoders={name: self.fitted(name).encoder for name in names},
        )

    def embed(self, name: str, clips: Sequence[Clip], *, keep: bool = True) -> Iterator[tuple[Floats, Floats]]:
        """For each clip, the embeddings of its windows on every live channel, and their analysed seconds."""
        embedder = self.embedder(name)
        key = digest(embedder)

        def windows_of(clip: Clip) -> Floats:
            runs = embed_windows(embedder, clip.pieces())
            parts = [np.column_stack([embeddings[name], seconds]) for _, seconds, embeddings in runs]
            if not any(np.isfinite(part[:, 0]).any() for part in parts):
                raise DataError(f"{clip.row.place}: its sound is too broken up for '{name}' to read. Remove the row.")
            return np.concatenate(parts)

        def load(clip: Clip) -> tuple[Floats, Floats]:
            table = self.cache.array(digest(key, clip.digest), lambda: windows_of(clip)) if keep else windows_of(clip)
            return table[:, :-1], np.where(np.isnan(table[:, 0]), 0, table[:, -1])

        return progress(ordered_map(load, clips, usable_cores()), f"Embedding with {name}", len(clips))

    def _examples_key(self, name: str) -> str:
        return digest("examples", self.embedder(name), self._data_key(name), self._example_count(name))

    def _example_count(self, name: str) -> int | None:
        encoder = self.recipe.encoders[name]
        if encoder.examples_per_clip is None:
            return None
        return int(np.clip(encoder.examples_per_clip * len(self.clips), 4 * _BATCH, encoder.most_examples))

    def examples(self, name: str) -> tuple[Floats, Floats]:
        """What back ends are fitted on: embeddings (examples, dimensions) on disk, and their targets."""
        count = self._example_count(name)

        def write(file: BinaryIO) -> None:
            for index, table in enumerate(self._drawn_examples(name, count) if count else self._clip_examples(name)):
                if not index:
                    file.write(np.int32(table.shape[1]).tobytes())
                file.write(table[np.isfinite(table).all(axis=1)].astype(np.float32).tobytes())

        path = self.cache.file(self._examples_key(name), write)
        table = np.memmap(path, np.float32, "r", offset=4).reshape(-1, np.fromfile(path, np.int32, 1)[0])
        return table[:, :-1], np.array(table[:, -1])

    def _clip_examples(self, name: str) -> Iterator[Floats]:
        """Each clip's mean embedding, on which a linear back end gives the mean of its windows."""
        embedded = self.embed(name, self.clips, keep=not self.recipe.encoders[name].learns)
        for clip, (embeddings, seconds) in zip(self.clips, embedded, strict=True):
            yield np.r_[Pooled(embeddings[:, None], seconds).reduce("clip").outputs[0], clip.target][None]

    def _drawn_examples(self, name: str, count: int) -> Iterator[Floats]:
        material, embedder = self.material(name), self.embedder(name)
        sampler, rng = material.sampler(), np.random.default_rng([material.seed, 1])
        sampler.focus = self.fitted(name).focus
        batches = [draw_seeds(rng, _BATCH) for _ in range(0, count, _BATCH)]

        def embed(seeds: NDArray[np.int64]) -> Floats:
            audio, targets = sampler.batch(seeds, range(material.channels) if material.channels > 1 else None)
            embeddings = embedder(audio, material.grid.windows(1))[name]
            return np.column_stack([embeddings[:: material.channels, 0], targets])

        return progress(ordered_map(embed, batches, usable_cores()), f"Embedding with {name}", len(batches))

    def back_ends(self, subsystem: str) -> list[BackEnd]:
        """The subsystem's candidates, in an order that depends on the recipe alone."""
        recipe = self.recipe.subsystems[subsystem]
        fitted, name = self.fitted(recipe.encoder), recipe.encoder

        def fit() -> _BackEnds:
            found = recipe.back_end.candidates(fitted, lambda: self.examples(name), self.target, self.recipe.seed)
            return _BackEnds(candidates=found)

        return self.cache.part(digest(self._examples_key(name), recipe.back_end), _BackEnds, fit).candidates
