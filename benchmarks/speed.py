"""Times orca scoring on one core, beside the floor and three published recipes re-created with random weights.

    python benchmarks/speed.py

Each row is a process of its own, on one core. Times are from file to scores, without start-up, and the best of five.
The floor is timed in turn with each system, on the same file, so that a machine whose speed drifts gives a fair ratio.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

from common import ONE_THREAD, peak_mib, write_recording

Scorer = Callable[[Path], object]


def floor() -> Scorer:
    def decode_and_resample(path: Path) -> None:
        with soundfile.SoundFile(path) as file:
            stream = soxr.ResampleStream(file.samplerate, 16_000, 1)
            while len(block := file.read(2**16, "float32")):
                stream.resample_chunk(block)

    return decode_and_resample


def earbone_orca() -> Scorer:
    import earbone

    return earbone.load("orca").predict


def recreated(
    network: str, rate: int, window_s: int, step_s: int, picture: Callable[[np.ndarray], np.ndarray]
) -> Scorer:
    import librosa
    import timm
    import torch

    model = timm.create_model(network, in_chans=1, num_classes=2).eval()

    @torch.inference_mode()
    def score(path: Path) -> None:
        samples, _ = librosa.load(path, sr=rate)
        windows = librosa.util.frame(samples, frame_length=window_s * rate, hop_length=step_s * rate, axis=0)
        for start in range(0, len(windows), 8):
            model(torch.from_numpy(np.stack([picture(window) for window in windows[start : start + 8]]))[:, None])

    return score


def log_mel(window: np.ndarray, rate: int, **framing: int) -> np.ndarray:
    import librosa

    return librosa.power_to_db(librosa.feature.melspectrogram(y=window, sr=rate, n_mels=256, **framing))


def paper_2019(window_s: int = 3, step_s: int = 1) -> Scorer:
    from PIL import Image

    def picture(window: np.ndarray) -> np.ndarray:
        decibels = log_mel(window, 22_050, n_fft=1024, win_length=551, hop_length=220)
        return np.array(Image.fromarray(decibels).resize((299, 299), Image.Resampling.LANCZOS))

    return recreated("densenet121", 22_050, window_s, step_s, picture)


def orca_hello() -> Scorer:
    return recreated(
        "resnet50", 20_000, 3, 2, lambda window: log_mel(window, 20_000, n_fft=2560, hop_length=192)[:, :312]
    )


def orca_spot() -> Scorer:
    import librosa

    def picture(window: np.ndarray) -> np.ndarray:
        power = np.abs(librosa.stft(window, n_fft=4096, hop_length=441)) ** 2
        return librosa.power_to_db(power[np.linspace(46, 928, 256).astype(int)])

    return recreated("resnet18", 44_100, 2, 1, picture)


ROWS = [  # a name, its scorer, and the seconds of audio
    ("Decoding and resampling alone", floor, 3600),
    ("Earbone, 1 s step", earbone_orca, 3600),
    ("Earbone, 1 s step", earbone_orca, 360),
    ("The 2019 paper's DenseNet121, re-created, 1 s step", paper_2019, 30),
    ("OrcaHello, re-created, 2 s step", orca_hello, 30),
    ("ORCA-SPOT, re-created, 1 s step", orca_spot, 30),
]


def measure(row: int, path: Path) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    scorers = [ROWS[row][1](), floor()]
    times = [[timeit.timeit(partial(score, path), number=1) for score in scorers] for _ in range(5)]
    print(json.dumps([*np.min(times, axis=0), peak_mib()]))


def main() -> None:
    print(
        "| System | Audio | Times real time | Cost against the floor | Peak memory |\n| --- | --- | --- | --- | --- |"
    )
    with tempfile.TemporaryDirectory() as folder:
        files = {
            seconds: write_recording(Path(folder, f"{seconds}.wav"), seconds) for seconds in {row[2] for row in ROWS}
        }
        for row, (name, _, seconds) in enumerate(ROWS):
            child = [sys.executable, __file__, str(row), files[seconds]]
            took_s, floor_s, mib = json.loads(subprocess.check_output(child, env=os.environ | ONE_THREAD))
            print(
                f"| {name} | {seconds} s | {seconds / took_s:,.0f} | {took_s / floor_s:.2f} | {mib:.0f} MiB |",
                flush=True,
            )


if __name__ == "__main__":
    measure(int(sys.argv[1]), Path(sys.argv[2])) if sys.argv[1:] else main()
