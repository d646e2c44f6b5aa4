"""Predicts how an orca recipe will do at a site that it has not heard. It needs the ffmpeg program.

    python benchmarks/new_site.py DATA_DIR [KEY=VALUE...]

The settings change the `orca` recipe, as in seed=1. Whole collections are left out in turn, and every slice is made
from left-out audio and scored by the int8 model that never heard it. Watkins has most of the negatives, so it is split
by decade. One calibration and threshold serve all the folds, and they are chosen on the plain left-out clips. The last
fold has no plain noise, so its calls are not in the slices that bury them.
"""

import csv
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from earbone.audio.decode import decode
from earbone.parallel import ordered_map, usable_cores
from earbone.predictor import Predictor
from earbone_trainer.adapting.budget import Rate
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.prepare import prepare
from earbone_trainer.corpus.rows import Source
from earbone_trainer.corpus.splits import by_split
from earbone_trainer.examples import effects
from earbone_trainer.examples.generated import rms
from earbone_trainer.fit import draft_bundle, tuning_folds
from earbone_trainer.fitting.model import fit_model
from earbone_trainer.recipes.loading import load_recipe
from earbone_trainer.reporting.metrics import auc

RATE = 16_000
SHORTEST_S, LONGEST_S = 0.15, 30  # of clips that are changed; a shorter one could not be scored when sped up
COLLECTIONS = [
    ["ford_archive", "deepship_*", "watkins_5*", "watkins_8*"],
    ["denoised_*", "sanctsound_*", "watkins_6*", "watkins_unknown*"],
    ["orcasound_*", "srkw_whistles", "watkins_7*", "watkins_9*"],
]
QUIET = ("background", "vessel")


class Sound(NamedTuple):
    samples: np.ndarray
    kind: str
    group: str
    predictor: Predictor


def read(path: Path) -> np.ndarray:
    blocks = [block for block in decode(path) if hasattr(block, "samples")]
    samples = np.nan_to_num(np.concatenate([block.samples[0] for block in blocks]))
    return soxr.resample(samples, blocks[0].sample_rate, RATE)


def rows_of(corpus: Path) -> dict[Path, dict[str, str]]:
    with (corpus / "labels.csv").open(newline="") as file:
        return {(corpus / row["file"]).resolve(): row for row in csv.DictReader(file)}


def through(suffix: str, samples: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        plain, coded = Path(folder, "a.wav"), Path(folder, f"a.{suffix}")
        soundfile.write(plain, 0.5 * samples / np.abs(samples).max(), RATE)
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", plain, "-b:a", "32k", coded], check=True)
        return read(coded)


def loudest(seconds: float, samples: np.ndarray) -> np.ndarray:
    """By the power of its differences, which plays down rumble."""
    length = min(int(seconds * RATE), len(samples) - 1)
    energy = np.r_[0, np.cumsum(np.diff(samples) ** 2, dtype=np.float64)]
    return samples[np.argmax(energy[length:] - energy[:-length]) :][:length]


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


def show(name: str, sounds: list[Sound], change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
    """AUC, calls found and others flagged, with 95% intervals from resampling groups."""

    def score(sound: Sound) -> float:
        return sound.predictor.predict(change(sound.samples), RATE).score

    scores, calls = (
        np.array(list(ordered_map(score, sounds, usable_cores()))),
        np.array([s.kind == "orca" for s in sounds]),
    )
    flagged, members = scores >= sounds[0].predictor.manifest.model.threshold, defaultdict(list)
    for index, sound in enumerate(sounds):
        members[sound.group].append(index)

    def figures(rows: np.ndarray) -> list[float]:
        shares = (flagged[rows][side].mean() if side.any() else np.nan for side in (calls[rows], ~calls[rows]))
        return [auc(scores[rows], calls[rows]), *shares]

    rng, groups = np.random.default_rng(0), list(members.values())
    draws = [
        figures(np.concatenate([groups[i] for i in rng.integers(len(groups), size=len(groups))])) for _ in range(500)
    ]
    cells = [
        "" if np.isnan(value) else "{:.3f} ({:.2f} to {:.2f})".format(value, *np.nanquantile(drawn, [0.025, 0.975]))
        for value, drawn in zip(figures(np.arange(len(sounds))), np.transpose(draws), strict=True)
    ]
    print(f"| {name} | {len(sounds)} | {' | '.join(cells)} |", flush=True)


def false_events(quiet: list[Sound], channels: int) -> None:
    """Several channels are simulated, each from another recording. Events are counted on whole recordings."""
    events, seconds, rng = 0, 0.0, np.random.default_rng(0)
    for sound in quiet:
        others = [s.samples for s in quiet if s.predictor is sound.predictor and s is not sound]
        beside = [np.resize(others[i], len(sound.samples)) for i in rng.permutation(len(others))[: channels - 1]]
        result = sound.predictor.predict(np.stack([sound.samples, *beside]), RATE)
        events, seconds = events + len(result.events), seconds + result.audio.analysed_s
    low, high = Rate(0, events, seconds / 3600).interval
    rate = f"{3600 * events / seconds:.0f} an hour ({low:.0f} to {high:.0f})"
    print(f"Background and vessels, {channels} channels: {events} false events in {seconds / 60:.0f} minutes, {rate}")


def main(data: Path, settings: list[str]) -> None:
    cache, rows = Cache(Path("~/.cache/earbone").expanduser(), 20 * 2**30), rows_of(data / "orca")
    recipe = load_recipe("orca", [f"tuning.fold_groups={COLLECTIONS}", *settings], [])
    recipe, corpus = prepare(recipe, Source(data / "orca"), cache)
    splits = by_split(corpus.clips, corpus.target, recipe.seed)
    folds = tuning_folds(recipe, splits["train"], corpus.target)
    fit = fit_model(recipe, corpus.target, splits["train"], folds, cache)
    bundle = draft_bundle(recipe, corpus, fit, splits["train"])
    predictors = [Predictor(bundle.model_copy(update={"model": model})) for model in fit.fold_models()]

    def sounds_of(clips: list, predictor: Predictor) -> list[Sound]:
        return [Sound(read(c.row.path), rows[c.row.path.resolve()]["sound"], c.group, predictor) for c in clips]

    by_fold = [sounds_of(fold.held_out, predictor) for fold, predictor in zip(folds, predictors, strict=True)]
    whole = [sound for sounds in by_fold for sound in sounds]
    cut = [sound._replace(samples=sound.samples[: LONGEST_S * RATE]) for sound in whole]
    cut = [sound for sound in cut if len(sound.samples) > SHORTEST_S * RATE]
    print(f"The threshold is {fit.model.threshold}.\n\n| Slice | Clips | AUC | Calls found | Others flagged |")
    print("| --- | --- | --- | --- | --- |")
    show("Devel, by the model fitted on all of train", sounds_of(splits["devel"], Predictor(bundle)))
    show("Collections left out", whole)
    for patterns, sounds in zip(COLLECTIONS, by_fold, strict=True):
        show(f"The fold of `{patterns[0]}`", sounds)
    for decibels in (10, 0, -5):
        show(f"Calls at {decibels} dB, and the noise alone", list(buried(cut, decibels)))
    for name, change in CHANGES.items():
        show(name, cut, change)
    show("Denoised calls", [sound for sound in whole if sound.group.startswith("denoised")])
    for kind in sorted({sound.kind for sound in whole} - {"orca"}):
        show(f"`{kind}`", [sound for sound in whole if sound.kind == kind])
    for name in ("everyday", "emodb"):
        listed = rows_of(data / name).items()
        show(f"`{name}`", [Sound(read(path), name, row["group"], Predictor(bundle)) for path, row in listed])
    for channels in (1, 8):
        false_events([sound for sound in whole if sound.kind in QUIET], channels)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
