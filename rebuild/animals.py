"""Cuts the sounds that stand out from a list of recordings of animals, instruments and cities.

    python rebuild/animals.py MANIFEST CLONES_DIR OUT_DIR

Each row of the manifest names a GitHub repository, which must be cloned at CLONES_DIR/OWNER/NAME, and a blob in it.
Every recording is cut at its own speed, and at one that brings it nearer to a whale's pitch.
"""

import csv
import io
import subprocess
import sys
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

from earbone.audio.blocks import Block
from earbone.audio.decode import decode
from earbone.errors import AudioError
from earbone.parallel import usable_cores
from earbone.progress import progress, say

RATE = 16_000
EXCERPT_S = 4
MOST_EXCERPTS = 3
LONGEST_S = 45
SHORTEST_S = 0.3
FRAME = 512
COLUMNS = ("file", "label", "speed", "group", "split")


def read_start(clones: Path, row: dict[str, str]) -> tuple[np.ndarray, int]:
    """The first channel, and its sample rate."""
    command = ["git", "-C", clones / row["repo"], "cat-file", "blob", row["blob"]]
    content = subprocess.run(command, check=True, capture_output=True).stdout
    pieces = []
    for block in decode(io.BytesIO(content)):
        if isinstance(block, Block):
            rate = block.sample_rate
            pieces.append(np.nan_to_num(block.samples[0]))
            if sum(map(len, pieces)) > LONGEST_S * rate:
                break
    return np.concatenate(pieces), rate


def standing_out(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Stretches that rise furthest above each frequency's median, and do not overlap."""
    length = EXCERPT_S * RATE
    if len(samples) < 1.5 * length:
        yield samples
        return
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    magnitudes = np.abs(np.fft.rfft(frames * scipy.signal.get_window("hann", FRAME).astype(np.float32)))[:, 5:]
    levels = np.log(magnitudes + 0.01 * magnitudes.mean() + 1e-12)
    excess = np.square((levels - np.median(levels, axis=0) - 1).clip(min=0)).sum(axis=1)
    span = length // FRAME
    salience = np.convolve(excess, np.hanning(span), "valid")
    least = salience.max() / 4
    for _ in range(MOST_EXCERPTS):
        start = int(salience.argmax())
        if salience[start] <= least:
            return
        yield samples[start * FRAME :][:length]
        salience[max(0, start - span) : start + span] = 0


def split_of(label: str) -> str:
    """A tenth of the kinds are never trained on, so that they can test what comes of the rest."""
    kind = label.partition(":")[0]
    return "test" if zlib.crc32(kind.encode()) % 10 == 0 else "train"


def cut(clones: Path, out: Path, row: dict[str, str]) -> list[tuple[object, ...]]:
    try:
        samples, rate = read_start(clones, row)
    except (AudioError, subprocess.CalledProcessError) as error:
        say(f"Leaving out {row['repo']}/{row['path']}: {error}")
        return []
    rows = []
    for speed in (1, 0.45 if row["kind"] == "bird" else 1.8):
        for number, excerpt in enumerate(standing_out(soxr.resample(samples, rate * speed, RATE, "MQ"))):
            if len(excerpt) > SHORTEST_S * RATE and excerpt.any():
                file = f"audio/{row['blob'][:12]}-{speed}-{number}.wav"
                soundfile.write(out / file, 0.9 * excerpt / np.abs(excerpt).max(), RATE)
                rows.append((file, row["label"], speed, row["group"], split_of(row["label"])))
    return rows


def main(manifest: Path, clones: Path, out: Path) -> None:
    with manifest.open(newline="", encoding="utf-8") as file:
        recordings = list({row["blob"]: row for row in csv.DictReader(file)}.values())
    (out / "audio").mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(usable_cores()) as pool:
        by_recording = pool.map(partial(cut, clones, out), recordings, chunksize=16)
        rows = [row for rows in progress(by_recording, "Cutting", len(recordings)) for row in rows]
    with (out / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    print(f"Wrote {len(rows)} excerpts of {len(recordings)} recordings to {out}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
