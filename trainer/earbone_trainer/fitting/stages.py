"""A recipe's encoders and back ends, fitted on one set of clips and cached by content."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from earbone.backends import BackEnd
from earbone.bundle.manifest import Pretrained
from earbone.errors import DataError
from earbone.frontends import FrontEnd
from earbone.frontends.chain import lineage
from earbone.model import Embedder
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats, Part
from earbone.progress import progress
from earbone.scoring.pooling import Pooled
from earbone.target import Target
from earbone_trainer.augmentation.copies import augmented_copies
from earbone_trainer.augmentation.sampler import draw_seeds
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.cache import Cache, digest, files_digest
from earbone_trainer.corpus.clips import Clip, fingerprint
from earbone_trainer.corpus.surroundings import Surrounded, surrounded
from earbone_trainer.errors import RecipeError
from earbone_trainer.fitting.back_ends import fit_candidates
from earbone_trainer.fitting.encoders import check_encoder, fit_encoder
from earbone_trainer.fitting.front_ends import build_front_ends
from earbone_trainer.networks.fitted import FittedEncoder
from earbone_trainer.recipes.augmentation import Augmentation
from earbone_trainer.recipes.encoders import OnnxRecipe
from earbone_trainer.recipes.recipe import Recipe

_BATCH = 8
_LEAST_EXAMPLES = 32


class _BackEnds(Part):
    candidates: list[BackEnd]


class Stages:
    def __init__(self, recipe: Recipe, target: Target, clips: Sequence[Clip], cache: Cache) -> None:
        self.recipe = recipe
        self.target = target
        self._clips = clips
        self._cache = cache
        self._front_ends = build_front_ends(recipe.front_ends, recipe.grid)
        self._encoders: dict[str, FittedEncoder] = {}
        self._copies: dict[float, list[Clip]] = {}

    def check(self) -> None:
        """Try every front end, and fetch or build every network, so that no fault waits behind hours of work."""
        for name, encoder in self.recipe.encoders.items():
            data = self._data(name)
            try:
                data.noise_frames()
                check_encoder(encoder, data)
                if not encoder.learns:
                    self._fitted(name)
            except (ValueError, IndexError) as error:
                raise RecipeError(f"The encoder '{name}' cannot work on '{encoder.source}': {error}.") from error

    def embedder(self, *names: str) -> Embedder:
        encoders = {name: self._fitted(name).encoder for name in names}
        front_ends: dict[str, FrontEnd] = {}
        for encoder in encoders.values():
            front_ends |= lineage(self._front_ends, encoder.source)
        return Embedder(grid=self.recipe.grid, front_ends=front_ends, encoders=encoders)

    def pretrained(self) -> dict[str, Pretrained]:
        origins = {name: self._fitted(name).pretrained for name in self.recipe.encoders}
        return {name: origin for name, origin in origins.items() if origin}

    def tuning_copies(self, clips: Sequence[Clip]) -> list[Clip]:
        """One of each, so that the tuning meets the noise that the back ends were trained for."""
        name = next(filter(self._uses_copies, self.recipe.encoders), None)
        return augmented_copies(clips, 1, self._data(name), self._cache) if name else []

    def embed(self, name: str, clips: Sequence[Clip], *, keep: bool = True) -> Iterator[tuple[Floats, Floats]]:
        """For each clip, the embeddings of its windows on every live channel, and their analysed seconds."""
        embedder = self.embedder(name)
        embedder_key = digest(embedder)

        def compute(stretch: Surrounded) -> Floats:
            """The seconds are its last column."""
            embeddings = stretch.embedded(embedder)
            if embeddings is None or not len(embeddings.readable().analysed_s):
                place = stretch.clip.row.place
                raise DataError(f"{place}: its sound is too broken up for '{name}' to read. Remove the row.")
            return np.column_stack([embeddings.windows[name], embeddings.analysed_s])

        def load(clip: Clip) -> tuple[Floats, Floats]:
            stretch = surrounded(clip, embedder, self.recipe.scope)
            wider = stretch.clip
            around = None if wider is clip else (wider.audio.content_digest, wider.first_frame, wider.frames)
            key = digest(embedder_key, clip.digest, around)
            table = self._cache.array(key, partial(compute, stretch)) if keep else compute(stretch)
            embeddings = table[:, :-1]
            return embeddings, np.where(np.isnan(embeddings[:, 0]), 0, table[:, -1])

        return progress(ordered_map(load, clips, usable_cores()), f"Embedding with {name}", len(clips))

    def examples(self, name: str) -> tuple[Floats, Floats]:
        """What back ends are fitted on: embeddings (examples, dimensions) on disk, and their targets."""
        count = self._example_count(name)
        is_drawn = count > 0 and not self._uses_copies(name)

        def write(file: BinaryIO) -> None:
            """The count of columns, and then each example's embedding and targets."""
            for embeddings, targets in self._drawn_examples(name, count) if is_drawn else self._clip_examples(name):
                table = np.column_stack([embeddings, targets]).astype(np.float32)
                if not file.tell():
                    file.write(np.int32(table.shape[1]).tobytes())
                file.write(table[np.isfinite(embeddings).all(axis=1)].tobytes())

        path = self._cache.file(self._examples_key(name), write)
        (columns,) = np.fromfile(path, np.int32, 1)
        table = np.memmap(path, np.float32, "r", offset=4).reshape(-1, columns)
        return table[:, : -self.target.outputs], np.array(table[:, -self.target.outputs :])

    def back_ends(self, subsystem: str) -> list[BackEnd]:
        """The subsystem's candidates, in an order that depends on the recipe alone."""
        name = self.recipe.subsystems[subsystem].encoder
        recipe = self.recipe.subsystems[subsystem].back_end

        def fit() -> _BackEnds:
            examples = partial(self.examples, name)
            candidates = fit_candidates(recipe, self._fitted(name), examples, self.target, self.recipe.seed)
            return _BackEnds(candidates=candidates)

        return self._cache.part(digest(self._examples_key(name), recipe), _BackEnds, fit).candidates

    def _data(self, name: str) -> TrainingData:
        recipe = self.recipe
        encoder = recipe.encoders[name]
        return TrainingData(
            clips=self._clips,
            target=self.target,
            scope=recipe.scope,
            grid=recipe.grid,
            augmentation=recipe.augmentation if recipe.augments(name) else Augmentation(),
            front_ends=lineage(self._front_ends, encoder.source),
            source=encoder.source,
            channels=recipe.channels if recipe.takes_array(name) else 1,
            seed=recipe.seed,
        )

    def _fitted(self, name: str) -> FittedEncoder:
        if name not in self._encoders:
            fit = partial(self._fit_encoder, name)
            if isinstance(self.recipe.encoders[name], OnnxRecipe):  # only reading it tells which files it has
                self._encoders[name] = fit()
            else:
                self._encoders[name] = self._cache.part(self._encoder_key(name), FittedEncoder, fit)
        return self._encoders[name]

    def _fit_encoder(self, name: str) -> FittedEncoder:
        encoder = self.recipe.encoders[name]
        data = self._data(name)
        if encoder.learns and self._uses_copies(name) and not self.recipe.trains_network(name):
            data = replace(data, clips=self._clips_and_copies(name), augmentation=Augmentation())
        return fit_encoder(encoder, data)

    def _uses_copies(self, name: str) -> bool:
        """Windows are drawn instead where they must be balanced, mixed with other clips, or of several channels."""
        recipe = self.recipe
        if recipe.scope == "events" or recipe.augmentation.needs_negatives or self._data(name).channels > 1:
            return False
        return recipe.augmentation.is_active and recipe.examples_per_clip(name) > 0

    def _clips_and_copies(self, name: str) -> list[Clip]:
        if not self._uses_copies(name):
            return list(self._clips)
        per_clip = min(self.recipe.examples_per_clip(name), self.recipe.encoders[name].most_examples / len(self._clips))
        if per_clip not in self._copies:
            self._copies[per_clip] = augmented_copies(self._clips, per_clip, self._data(name), self._cache)
        return [*self._clips, *self._copies[per_clip]]

    def _data_key(self, name: str) -> str:
        data = self._data(name)
        return digest(fingerprint(data.clips), data.target, data.scope, data.augmentation, data.channels, data.seed)

    def _encoder_key(self, name: str) -> str:
        encoder = self.recipe.encoders[name]
        settings = encoder.model_dump(mode="json", exclude={"examples_per_clip", "most_examples"})
        data_key = None
        if encoder.learns:
            learns_from_copies = self._uses_copies(name) and not self.recipe.trains_network(name)
            data_key = [self._data_key(name), self._example_count(name) if learns_from_copies else None]
        files_key = files_digest(encoder.local_files)
        return digest(settings, files_key, self._data(name).front_ends, self.recipe.grid, data_key)

    def _examples_key(self, name: str) -> str:
        return digest("examples", self.embedder(name), self._data_key(name), self._example_count(name))

    def _example_count(self, name: str) -> int:
        """Of augmented examples."""
        wanted = self.recipe.examples_per_clip(name) * len(self._clips)
        return int(np.clip(wanted, _LEAST_EXAMPLES, self.recipe.encoders[name].most_examples)) if wanted else 0

    def _clip_examples(self, name: str) -> Iterator[tuple[Floats, Floats]]:
        """Each clip's mean embedding, on which a linear back end gives the mean of its windows."""
        clips = self._clips_and_copies(name)
        embedded = self.embed(name, clips, keep=not self.recipe.encoders[name].learns)
        for clip, (embeddings, seconds) in zip(clips, embedded, strict=True):
            mean = Pooled(embeddings[:, None], seconds).reduce("clip").outputs
            yield mean, np.array([clip.target], np.float32)

    def _drawn_examples(self, name: str, count: int) -> Iterator[tuple[Floats, Floats]]:
        data = self._data(name)
        embedder = self.embedder(name)
        sampler = data.sampler()
        sampler.focus = self._fitted(name).focus
        rng = np.random.default_rng([data.seed, 1])
        batches = [draw_seeds(rng, _BATCH) for _ in range(0, count, _BATCH)]

        def embed(seeds: NDArray[np.int64]) -> tuple[Floats, Floats]:
            audio, targets = sampler.batch(seeds, range(data.channels) if data.channels > 1 else None)
            embeddings = embedder(audio, data.grid.windows(1))[name]
            return embeddings[:: data.channels, 0], targets

        return progress(ordered_map(embed, batches, usable_cores()), f"Embedding with {name}", len(batches))
