"""How well `earbone-train adapt` removes a site's false alarms, and what that costs in calls that it has not heard.

    python benchmarks/adapt.py DATA_DIR FOLD_DIR...

Each FOLD_DIR holds a bundle that has left some collections out, as `new_site.py --save-folds` writes them. False alarms
are generated in the sea that it left out. Only false alarms and calls that the bundle flags before adapting count.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from pathlib import Path
from statistics import median

import numpy as np
import soundfile
from numpy.random import Generator

import earbone
from common import command
from earbone.bundle.store import Store
from earbone.predictor import Predictor
from earbone_trainer.augmentation.generated import rms
from earbone_trainer.corpus.clips import recording_digests
from sounds import MODEL_RATE, in_noise, loudest, quiet_sea, read, rows_of, squeak, winch

LABELS, NEW, MOST_TRIES = 30, 40, 1500
CLIP_S, CALL_S = 6, 3


def unheard(predictor: Predictor, paths: Sequence[Path]) -> list[np.ndarray]:
    is_new = ~np.isin(recording_digests(paths), predictor.manifest.training.recording_digests)
    return [read(path) for path in compress(paths, is_new)]


def in_the_sea(sounds: Iterable[np.ndarray], seas: Sequence[np.ndarray], rng: Generator) -> Iterator[np.ndarray]:
    for sound in sounds:
        sea = seas[rng.integers(len(seas))]
        start = rng.integers(max(0, len(sea) - CLIP_S * MODEL_RATE) + 1)
        yield in_noise(sound, np.resize(sea[start:], CLIP_S * MODEL_RATE), rng)


def flagged(predictor: Predictor, clips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return (clip for clip in clips if predictor.predict(clip, MODEL_RATE).events)


def adapted(parent: Predictor, clips: Sequence[np.ndarray]) -> tuple[Predictor, float]:
    """And the seconds that the command took."""
    with tempfile.TemporaryDirectory() as scratch:
        labels, models = Path(scratch, "labels"), Path(scratch, "models")
        Store(models).add(parent.manifest, card="")
        (labels / "noise").mkdir(parents=True)
        for number, clip in enumerate(clips):
            soundfile.write(labels / "noise" / f"{number}.wav", 0.5 * clip / np.abs(clip).max(), MODEL_RATE)
        options = [f"--data={labels}", f"--models={models}", f"--cache={scratch}/cache"]
        options.append(f"--version={parent.manifest.version}")
        started = time.perf_counter()
        subprocess.run([command("earbone-train"), "adapt", "orca", *options], check=True, capture_output=True)
        took_s = time.perf_counter() - started
        return earbone.load("orca", next((models / "orca").glob("*.html")).stem, models=models), took_s


def trials(data: Path, parent: Predictor) -> Iterator[tuple[str, list[np.ndarray], dict[str, list[np.ndarray]]]]:
    """A name, the labelled false alarms, and the sets of clips to score afterwards."""
    seas = unheard(parent, quiet_sea(data))
    calls = unheard(parent, [path for path, row in rows_of(data / "orca").items() if row["label"] == "orca"])
    rng = np.random.default_rng(0)
    excerpts = (loudest(CALL_S, call) for call in calls)
    at_the_site = in_the_sea((excerpt / rms(excerpt) for excerpt in excerpts), seas, rng)
    kept = {"calls": list(flagged(parent, calls)), "calls in the same sea": list(flagged(parent, at_the_site))}
    labelled, new = [], []
    for kind in (squeak, winch):
        tries = in_the_sea((kind(rng) for _ in range(MOST_TRIES)), seas, rng)
        alarms = list(islice(flagged(parent, tries), LABELS + NEW))
        if len(alarms) <= LABELS:
            print(f"Only {len(alarms)} of {MOST_TRIES} of the kind {kind.__name__} fool {parent.manifest.version}.")
            continue
        labelled += alarms[:LABELS]
        new += alarms[LABELS:]
        yield f"{LABELS} of one kind", alarms[:LABELS], {"new false alarms": alarms[LABELS:], **kept}
    if len(labelled) > LABELS:
        yield f"{LABELS} of each of two kinds", labelled, {"new false alarms": new, **kept}


def main(data: Path, folds: Sequence[Path]) -> None:
    counts = defaultdict(lambda: np.zeros(2, int))
    times_s = []
    for fold in folds:
        parent = earbone.load("orca", next((fold / "orca").glob("2*")).name, models=fold)
        for trial, labelled, sets in trials(data, parent):
            child, took_s = adapted(parent, labelled)
            times_s.append(took_s)
            for name, clips in sets.items():
                counts[trial, name] += sum(1 for _ in flagged(child, clips)), len(clips)
    for (trial, name), (still, before) in counts.items():
        print(f"After {trial}, {still} of {before} {name} are still flagged: {still / before:.1%}")
    print(f"The command's median time is {median(times_s):.1f} s.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [*map(Path, sys.argv[2:])])
