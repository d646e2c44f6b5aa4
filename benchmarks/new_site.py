"""Predicts how an orca recipe will do at a site that it has not heard. It needs the ffmpeg program.

    python benchmarks/new_site.py DATA_DIR [KEY=VALUE...] [--save MODELS_DIR]

The settings change the `orca` recipe, as in seed=1. It is fitted on `orca/`, with `everyday/` and a third of `fluency/`
as further negatives. Whole collections are left out in turn, and every slice is made from left-out audio and scored by
the int8 model that never heard it. Watkins has most of the negatives, so it is split by decade. One calibration and
threshold serve all the folds, and they are chosen on the plain left-out clips. The last fold has no plain noise, so its
calls are not in the slices that bury them.

With --save it fits once more, with devel, and stores that bundle with these figures on its card.
"""

import argparse
import csv
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
import scipy.stats
import soundfile
import soxr

from earbone.bundle.store import Store
from earbone.model import Model
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone_trainer.adapting.budget import Rate
from earbone_trainer.augmentation import effects
from earbone_trainer.augmentation.generated import rms
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.corpus.splits import by_split
from earbone_trainer.evaluation.metrics import auc
from earbone_trainer.fitting.bundle import draft_bundle, fit_bundle, tuning_folds
from earbone_trainer.fitting.model import fit_model
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.recipes.loading import load_recipe
from earbone_trainer.reporting.card import load_about, model_card
from sounds import loudest, read, rows_of

RATE = 16_000
SHORTEST_S, LONGEST_S = 0.15, 30  # of clips that are changed; a shorter one could not be scored when sped up
COLLECTIONS = [
    ["ford_archive", "deepship_*", "watkins_5*", "watkins_8*", "baby_cry", "rain"],
    ["denoised_*", "sanctsound_*", "watkins_6*", "watkins_unknown*", "dog_bark", "sea_waves"],
    ["orcasound_*", "srkw_whistles", "watkins_7*", "watkins_9*", "clock_tick", "helicopter"],
]
COLUMNS = ("file", "label", "split", "group", "sound")
ABOUT = Path(__file__).parent.parent / "examples" / "orca-about.toml"
QUIET = ("background", "vessel")


class Sound(NamedTuple):
    samples: np.ndarray
    kind: str
    group: str
    predictor: Predictor


def through(suffix: str, samples: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        plain, coded = Path(folder, "a.wav"), Path(folder, f"a.{suffix}")
        soundfile.write(plain, 0.5 * samples / np.abs(samples).max(), RATE)
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", plain, "-b:a", "32k", coded], check=True)
        return read(coded)


def echoing(samples: np.ndarray) -> np.ndarray:
    size = len(samples) + RATE
    return effects.filtered(samples, effects.reverberation(np.random.default_rng(len(samples)), size, RATE), size)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "A third lower and slower": partial(effects.at_speed, factor=0.67),
    "Two fifths higher and faster": partial(effects.at_speed, factor=1.4),
    "Sampled at 8 kHz": lambda samples: soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE),
    "AAC, 32 kbit/s": partial(through, "m4a"),
    "MP3, 32 kbit/s": partial(through, "mp3"),
    "Reverberation": echoing,
    "The loudest 0.5 s": partial(loudest, 0.5),
}


def buried(sounds: list[Sound], decibels: float) -> Iterator[Sound]:
    """Each call's loudest 3 s in 6 s of left-out noise, and that noise alone. Power is compared above 300 Hz."""
    rng = np.random.default_rng(0)

    def level(samples: np.ndarray) -> float:
        return rms(effects.filtered(samples, np.fft.rfftfreq(len(samples), 1 / RATE) > 300, len(samples)))

    for call in (sound for sound in sounds if sound.kind == "orca"):
        noises = [s.samples for s in sounds if s.predictor is call.predictor and s.kind in QUIET]
        if noises:
            noise, part = np.resize(noises[rng.integers(len(noises))], 6 * RATE), loudest(3, call.samples)
            mix = noise.copy()
            mix[2 * RATE :][: len(part)] += part * level(noise) / level(part) * 10 ** (decibels / 20)
            yield from (call._replace(samples=mix), call._replace(samples=noise, kind="background"))


def row(name: str, sounds: list[Sound], change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> str:
    """AUC, calls found and others flagged, with 95% intervals from resampling groups, and no narrower than binomial."""

    def score(sound: Sound) -> float:
        return sound.predictor.predict(change(sound.samples), RATE).score

    scores, calls = (
        np.array(list(ordered_map(score, sounds, usable_cores()))),
        np.array([s.kind == "orca" for s in sounds]),
    )
    flagged, members = scores >= sounds[0].predictor.manifest.model.target.threshold, defaultdict(list)
    for index, sound in enumerate(sounds):
        members[sound.group].append(index)

    def figures(rows: np.ndarray) -> list[float]:
        shares = (flagged[rows][side].mean() if side.any() else np.nan for side in (calls[rows], ~calls[rows]))
        return [auc(scores[rows], calls[rows]), *shares]

    rng, groups = np.random.default_rng(0), list(members.values())
    draws = [
        figures(np.concatenate([groups[i] for i in rng.integers(len(groups), size=len(groups))])) for _ in range(500)
    ]
    cells = []
    for value, drawn, side in zip(
        figures(np.arange(len(sounds))), np.transpose(draws), (None, calls, ~calls), strict=True
    ):
        if np.isnan(value):
            cells.append("")
            continue
        bounds = list(np.nanquantile(drawn, [0.025, 0.975]))
        if side is not None:  # resampling shows no doubt about a count of 0, or about a single group
            bounds += scipy.stats.binomtest(int(flagged[side].sum()), int(side.sum())).proportion_ci()
        cells.append(f"{value:.3f} ({min(bounds):.2f} to {max(bounds):.2f})")
    return f"| {name} | {len(sounds)} | {' | '.join(cells)} |"


def false_events(quiet: list[Sound], channels: int) -> str:
    """Several channels are simulated, each from another recording. Events are counted on whole recordings."""
    events, seconds, rng = 0, 0.0, np.random.default_rng(0)
    for sound in quiet:
        others = [s.samples for s in quiet if s.predictor is sound.predictor and s is not sound]
        beside = [np.resize(others[i], len(sound.samples)) for i in rng.permutation(len(others))[: channels - 1]]
        result = sound.predictor.predict(np.stack([sound.samples, *beside]), RATE)
        events, seconds = events + len(result.events), seconds + result.audio.analysed_s
    low, high = Rate(0, events, seconds / 3600).interval
    rate = f"{3600 * events / seconds:.0f} an hour ({low:.0f} to {high:.0f})"
    where = "one channel" if channels == 1 else f"{channels} channels"
    return f"- False events in {seconds / 60:.0f} minutes of background and vessels, on {where}: {events}, or {rate}."


def write_table(data: Path, path: Path) -> None:
    """Each kind of everyday sound is a group, so that it can be left out."""
    rows = [[file, *(row[name] for name in COLUMNS[1:])] for file, row in rows_of(data / "orca").items()]
    rows += [[file, "noise", "train", row["label"], "everyday"] for file, row in rows_of(data / "everyday").items()]
    rows += [[file, "noise", "train", "fluency", "speech"] for file in list(rows_of(data / "fluency"))[::3]]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])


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


def report(data: Path, by_fold: list[list[Sound]], devel: list[Sound]) -> Iterator[str]:
    by_fold, left_out = [[s for s in fold if s.kind != "everyday"] for fold in by_fold], list(chain(*by_fold))
    whole, on_train = list(chain(*by_fold)), devel[0].predictor
    cut = [sound._replace(samples=sound.samples[: LONGEST_S * RATE]) for sound in whole]
    cut = [sound for sound in cut if len(sound.samples) > SHORTEST_S * RATE]
    yield "| Slice | Clips | AUC | Calls found | Others flagged |\n| --- | --- | --- | --- | --- |"
    yield row("Devel, by the model fitted on all of train", devel)
    yield row("Collections left out", whole)
    for patterns, sounds in zip(COLLECTIONS, by_fold, strict=True):
        yield row(f"The fold of `{patterns[0]}`", sounds)
    for decibels in (10, 0, -5):
        yield row(f"Calls at {decibels} dB, and the noise alone", list(buried(cut, decibels)))
    for name, change in CHANGES.items():
        yield row(name, cut, change)
    yield row("Denoised calls", [sound for sound in whole if sound.group.startswith("denoised")])
    for kind in sorted({sound.kind for sound in left_out} - {"orca"}):
        yield row(f"`{kind}`", [sound for sound in left_out if sound.kind == kind])
    emodb = [Sound(read(path), "speech", cells["group"], on_train) for path, cells in rows_of(data / "emodb").items()]
    for name, sounds in {"Acted German speech": emodb, **plain_signals(on_train)}.items():
        yield row(name, sounds)
    yield ""
    for channels in (1, 8):
        yield false_events([sound for sound in whole if sound.kind in QUIET], channels)


def main(data: Path, settings: list[str], save: Path | None) -> None:
    cache = Cache(Path(os.environ.get("EARBONE_CACHE", "~/.cache/earbone")).expanduser(), 20 * 2**30)
    recipe = load_recipe("orca", [f"tuning.fold_groups={COLLECTIONS}", "tuning.refit_with_devel=true", *settings], [])
    with tempfile.TemporaryDirectory() as scratch:
        write_table(data, Path(scratch, "labels.csv"))
        recipe, corpus = prepare(recipe, CorpusSource(Path(scratch)), cache)
        rows = rows_of(Path(scratch))
    splits = by_split(corpus.clips, corpus.target, recipe.seed)
    folds = tuning_folds(recipe, splits.train, corpus.target)
    fit = fit_model(recipe, corpus.target, splits.train, folds, cache)
    bundle = draft_bundle(recipe, corpus, fit, splits.train)

    def sounds_of(clips: list[Clip], model: Model) -> list[Sound]:
        predictor = Predictor(bundle.model_copy(update={"model": model}))
        return [Sound(read(clip.row.path), rows[clip.row.path]["sound"], clip.group, predictor) for clip in clips]

    by_fold = [sounds_of(fold.held_out, fit.refit(fold.fit).model) for fold in folds]
    figures = "\n".join(report(data, by_fold, sounds_of(splits.devel, fit.model)))
    print(f"The threshold is {fit.model.target.threshold}.\n\n{figures}", flush=True)
    if save:
        about = load_about(ABOUT)
        about = about.model_copy(update={"trials": f"{about.trials}\n{figures}"})
        outcome = fit_bundle(recipe, corpus, about.terms, cache)
        Store(save).add(
            outcome.manifest,
            model_card(outcome.manifest, about, outcome.fitted_on, list(outcome.manifest.metrics.values())),
        )
        print(f"\nSaved {save / 'orca' / outcome.manifest.version}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--save", type=Path)
    main(**vars(parser.parse_args()))
