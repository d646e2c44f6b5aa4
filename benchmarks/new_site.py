"""Fits the orca recipe, and predicts how it will do at a site that it has not heard. It needs the ffmpeg program.

    python benchmarks/new_site.py DATA_DIR ANIMALS_DIR CORPUS_DIR [KEY=VALUE...] [--save MODELS_DIR] [--save-folds DIR]

The last two folders come from `rebuild/`. The settings change the `orca` recipe, as in seed=1. Whole collections are
left out in turn, and every slice is made from left-out audio and scored by the int8 model that never heard it. Watkins
has most of the negatives, so it is split by decade. One calibration and threshold serve all the folds, and they are
chosen on the plain left-out clips. With --save, the model of all the audio is stored, with these figures on its card.
With --save-folds, each fold's model is stored too, for adapt.py.
"""

import argparse
import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
import soxr

import earbone
from earbone.bundle.store import Store
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone.target import Target
from earbone_trainer.augmentation import effects
from earbone_trainer.augmentation.faint import faint_calls
from earbone_trainer.augmentation.generated import rms
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, Item
from earbone_trainer.corpus.rows import CorpusSource, Row
from earbone_trainer.corpus.splits import join_twin_groups, named_folds
from earbone_trainer.evaluation.intervals import poisson_interval
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.fitting.bundle import draft_bundle, finished_bundle
from earbone_trainer.fitting.model import fit_model
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.recipes.loading import load_recipe
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.card import load_about, model_card
from earbone_trainer.reporting.text import metric_text
from sounds import compressed, in_noise, loudest, read, rows_of, squeak, winch

RATE = 16_000
SHORTEST_S, LONGEST_S = 0.15, 30  # of clips that are changed; a shorter one could not be scored when sped up
FIRST_BUNDLE = "20270104-e4b121e1"
NEW_COLLECTIONS = [  # which the first bundle never heard
    *("biggs_riptide", "orchive", "glacier_bay", "jpam", "marinesound_*", "ocean_noise_*", "puerto_morelos"),
    *("whale_identifier", "orcasound_autoencoder", "orcasound_boat_tutorial", "orcasound_faulty_node"),
    *("sea_fishsound*", "sea_mbari*", "sea_pyhydrophone"),
]
COLLECTIONS = [
    NEW_COLLECTIONS,
    ["ford_archive", "deepship_*", "watkins_5*", "watkins_8*", "sea_pypam"],
    ["denoised_*", "sanctsound_*", "watkins_6*", "watkins_unknown*", "sea_whalebooks"],
    ["orcasound_*", "srkw_whistles", "watkins_7*", "watkins_9*", "sea_orcanode*"],
]
ABOUT = Path(__file__).parent.parent / "examples" / "orca-about.toml"
QUIET = ("background", "vessel")
HEADER = "| Slice | Clips | AUC | Calls found | Others flagged |\n| --- | --- | --- | --- | --- |"


class Sound(NamedTuple):
    samples: np.ndarray
    kind: str
    group: str
    predictor: Predictor


class LeftOut(NamedTuple):
    clips: list[Clip]
    predictor: Predictor

    def of_kind(self, kind: str) -> list[Clip]:
        return [clip for clip in self.clips if clip.row.cells["sound"] == kind]

    def sounds(self) -> list[Sound]:
        samples = (np.nan_to_num(clip.read()[clip.live_channels[0]]) for clip in self.clips)
        pairs = zip(samples, self.clips, strict=True)
        return [Sound(own, clip.row.cells["sound"], clip.group, self.predictor) for own, clip in pairs]

    def faint(self, snr_db: float) -> Iterator[Sound]:
        calls = self.of_kind("orca")
        for call, (mix, noise) in zip(calls, faint_calls(calls, self.of_kind("sea"), snr_db), strict=True):
            yield from (Sound(mix, "orca", call.group, self.predictor), Sound(noise, "sea", call.group, self.predictor))

    def made(self, kind: Callable[[np.random.Generator], np.ndarray]) -> Iterator[Sound]:
        rng = np.random.default_rng(0)
        for number, (_, noise) in enumerate(faint_calls(self.of_kind("orca")[:1] * 50, self.of_kind("sea"), 0)):
            yield Sound(in_noise(kind(rng), noise, rng), kind.__name__, str(number), self.predictor)


def echoing(samples: np.ndarray) -> np.ndarray:
    size = len(samples) + RATE
    return effects.filtered(samples, effects.reverberation(np.random.default_rng(len(samples)), size, RATE), size)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "A third lower and slower": partial(effects.at_speed, factor=0.67),
    "Two fifths higher and faster": partial(effects.at_speed, factor=1.4),
    "Sampled at 8 kHz": lambda samples: soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE),
    "AAC, 32 kbit/s": partial(compressed, "m4a", 32),
    "MP3, 32 kbit/s": partial(compressed, "mp3", 32),
    "Reverberation": echoing,
    "The loudest 0.5 s": partial(loudest, 0.5),
}


def row(name: str, sounds: Sequence[Sound], change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> str:
    def score(sound: Sound) -> list[float]:
        return [sound.predictor.predict(change(sound.samples), RATE).score]

    scores = np.array(list(ordered_map(score, sounds, usable_cores())))
    items = [Item(Row("", Path(), None), (float(sound.kind == "orca"),), sound.group) for sound in sounds]
    metrics = evaluation_of(Predictions.of(items, sounds[0].predictor.manifest.model.target, scores, {}), name).fused
    cells = [metric_text(metrics.get(metric)) for metric in ("auc", "recall", "false_positive_rate")]
    return f"| {name} | {len(sounds)} | {' | '.join(cells)} |"


def false_events(name: str, quiet: Sequence[Sound]) -> str:
    results = [sound.predictor.predict(sound.samples, RATE) for sound in quiet]
    events = sum(len(result.events) for result in results)
    hours = sum(result.audio.analysed_s for result in results) / 3600
    low, high = poisson_interval(events, hours)
    rate = f"{events / hours:.0f} an hour ({low:.0f} to {high:.0f})"
    return f"- False events in {60 * hours:.0f} minutes of {name}: {events}, or {rate}."


def plain_signals(predictor: Predictor) -> dict[str, list[Sound]]:
    """Made apart from the trainer's generators, though those have tones and noise too."""
    rng, time = np.random.default_rng(0), np.arange(5 * RATE) / RATE
    waves = (np.sin, scipy.signal.square, scipy.signal.sawtooth)
    noises, tones = [], []
    for number in range(60):
        slope = (1 + np.arange(len(time) // 2 + 1)) ** (-0.5 * (number % 3))  # white, pink and brown
        noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(time))) * slope)
        tone = waves[number // 3 % 3](2 * np.pi * 200 * 30 ** rng.random() * time)
        gate = abs(time - 2.5) < (2.5 if number % 2 else rng.uniform(0.1, 1))
        noises.append(noise)
        tones.append(tone * gate + noise / rms(noise) * 10 ** rng.uniform(-2, 0))
    sets = {"White, pink and brown noise": noises, "Sine, square and saw tones, steady or brief": tones}
    return {name: [Sound(x, name, str(i), predictor) for i, x in enumerate(made)] for name, made in sets.items()}


def on_land(animals: Path, predictor: Predictor) -> list[Sound]:
    """Kinds that neither the trunk nor the detector was trained on, at their own speed."""
    rows = [
        (path, cells) for path, cells in rows_of(animals).items() if (cells["split"], cells["speed"]) == ("test", "1")
    ]
    return [Sound(read(path), "land", cells["label"], predictor) for path, cells in rows]


def left_out_slices(folds: Sequence[LeftOut]) -> Iterator[str]:
    by_fold = [[sound for sound in fold.sounds() if sound.kind != "sea"] for fold in folds]
    whole = list(chain(*by_fold))
    cut = [sound._replace(samples=sound.samples[: LONGEST_S * RATE]) for sound in whole]
    cut = [sound for sound in cut if len(sound.samples) > SHORTEST_S * RATE]
    yield HEADER
    yield row("Collections left out", whole)
    for patterns, sounds in zip(COLLECTIONS, by_fold, strict=True):
        yield row(f"The fold of `{patterns[0]}`", sounds)
    for snr_db in (0, -6, -12):
        yield row(f"Calls at {snr_db} dB in the sea, and that alone", [*chain(*(fold.faint(snr_db) for fold in folds))])
    for name, change in CHANGES.items():
        yield row(name, cut, change)
    by_kind = defaultdict(list)
    for sound in whole:
        by_kind[sound.kind].append(sound)
    for kind in sorted(set(by_kind) - {"orca"}):
        yield row(f"`{kind}`", by_kind[kind])
    for name, kind in (("Generated squeaks", squeak), ("Generated winches", winch)):
        yield row(name, [*chain(*(fold.made(kind) for fold in folds))])
    yield ""
    yield false_events("sea with no visible call", [s for fold in folds for s in fold.sounds() if s.kind == "sea"])
    yield false_events("background and vessels", [sound for sound in whole if sound.kind in QUIET])


def beside_the_first(data: Path, animals: Path, new: LeftOut, final: Predictor) -> Iterator[str]:
    """On audio that neither bundle has heard."""
    first = earbone.load("orca", FIRST_BUNDLE)
    yield HEADER
    for name, left_out, whole in (("this", new, final), ("first", new._replace(predictor=first), first)):
        yield row(f"The new collections: {name}", [sound for sound in left_out.sounds() if sound.kind != "sea"])
        yield row(f"Their calls at -12 dB: {name}", list(left_out.faint(-12)))
        yield row(f"Squeaks and winches: {name}", [*left_out.made(squeak), *left_out.made(winch)])
        yield row(f"Animals and everyday sounds: {name}", on_land(animals, whole))
        emodb = [Sound(read(path), "speech", cells["group"], whole) for path, cells in rows_of(data / "emodb").items()]
        for kind, sounds in {"Acted German speech": emodb, **plain_signals(whole)}.items():
            yield row(f"{kind}: {name}", sounds)


def fit_ahead(recipe: Recipe, target: Target, cache: Cache, clips: Sequence[Clip]) -> None:
    """Into the cache. Fits in processes of their own keep every core busy."""
    stages = Stages(recipe, target, clips, cache)
    for subsystem in recipe.subsystems:
        stages.back_ends(subsystem)


def main(
    data: Path, animals: Path, corpus_folder: Path, settings: list[str], save: Path | None, save_folds: Path | None
) -> None:
    cache = Cache(Path(os.environ.get("EARBONE_CACHE", "~/.cache/earbone")).expanduser(), 20 * 2**30)
    recipe = load_recipe("orca", [f"tuning.fold_groups={COLLECTIONS}", *settings], [])
    recipe, corpus = prepare(recipe, CorpusSource(corpus_folder), cache)
    clips = join_twin_groups(corpus.clips)
    folds = named_folds(clips, corpus.target, COLLECTIONS)
    with ProcessPoolExecutor(len(folds) + 1, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(fit_ahead, recipe, corpus.target, cache), [clips, *(fold.fit for fold in folds)]))
    fit = fit_model(recipe, corpus.target, clips, folds, cache)
    draft = draft_bundle(recipe, corpus, fit, clips)

    left_out = []
    for number, fold in enumerate(folds, start=1):
        own = fit.refit(fold.fit)
        manifest = finished_bundle(draft_bundle(recipe, corpus, own, fold.fit), own, {}, load_about(ABOUT).terms)
        left_out.append(LeftOut(fold.held_out, Predictor(manifest)))
        if save_folds:
            Store(save_folds / str(number)).add(manifest, card="")
    parts = {
        "left_out": "\n".join(left_out_slices(left_out)),
        "beside_the_first": "\n".join(beside_the_first(data, animals, left_out[0], Predictor(draft))),
    }
    print(f"The threshold is {fit.model.target.threshold}.", *parts.values(), sep="\n\n", flush=True)
    if save:
        about = load_about(ABOUT)
        about = about.model_copy(update={"trials": about.trials.format(**parts)})
        title = "Whole collections left out in turn, which also chose the settings, fusion and threshold"
        evaluation = evaluation_of(fit.tuning, title)
        manifest = finished_bundle(draft, fit, {"folds": evaluation}, about.terms)
        Store(save).add(manifest, model_card(manifest, about, clips, [evaluation]))
        print(f"\nSaved {save / 'orca' / manifest.version}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for folder in ("data", "animals", "corpus_folder"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--save-folds", type=Path)
    main(**vars(parser.parse_args()))
