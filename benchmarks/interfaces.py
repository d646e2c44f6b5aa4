"""Times orca scoring through each interface, beside the floor. It needs the ffmpeg program.

    python benchmarks/interfaces.py [forms|ways]

The floor is the quicker of libsndfile and PyAV at decoding the same file, and then soxr. Times are the best of three.
Commands start from cold and may use every core; Python and the service score a file on one.
"""

import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import av
import httpx
import numpy as np
import soundfile
import soxr
from websockets.sync.client import connect

import earbone
from common import RATE, command, running_service, write_recording

FORMS = [  # suffix, sample rate and channels
    *[(suffix, 48_000, 1) for suffix in ("wav", "flac", "mp3", "m4a")],
    *[("wav", rate, 1) for rate in (8000, 44_100, 96_000, 384_000)],
    *[("wav", 48_000, 2), ("wav", 48_000, 8), ("flac", 48_000, 8)],
]


def best_s(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def with_libsndfile(path: Path) -> None:
    with soundfile.SoundFile(path) as file:
        stream = soxr.ResampleStream(file.samplerate, 16_000, file.channels)
        while len(block := file.read(2**16, "float32")):
            stream.resample_chunk(block)


def with_pyav(path: Path) -> None:
    with av.open(path) as container:
        track = container.streams.audio[0]
        track.codec_context.thread_count = 1
        stream = soxr.ResampleStream(track.codec_context.sample_rate, 16_000, track.codec_context.layout.nb_channels)
        for frame in container.decode(track):
            samples = frame.to_ndarray().T if frame.format.is_planar else frame.to_ndarray().reshape(frame.samples, -1)
            stream.resample_chunk(np.ascontiguousarray(samples, np.float32))


def floor_s(path: Path) -> float:
    times = [best_s(partial(with_pyav, path))]
    with suppress(soundfile.LibsndfileError):
        times.append(best_s(partial(with_libsndfile, path)))
    return min(times)


def forms(folder: Path) -> None:
    predictor = earbone.load("orca")
    print("| File | Times real time, for each channel | Cost against the floor |\n| --- | --- | --- |")
    for suffix, rate, channels in FORMS:
        plain, path = write_recording(folder / "plain.wav", 240 // channels, channels), folder / f"form.{suffix}"
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", plain, "-ar", str(rate), path], check=True)
        took_s = best_s(partial(predictor.predict, path))
        name = f"{suffix.upper()}, {rate / 1000:g} kHz" + f", {channels} channels" * (channels > 1)
        print(f"| {name} | {240 / took_s:,.0f} | {took_s / floor_s(path):.1f} |", flush=True)


def cold(*arguments: object, program: str = "earbone", stdin: Path | None = None) -> None:
    content = stdin.read_bytes() if stdin else b""
    subprocess.run([command(program), *map(str, arguments)], input=content, check=True, capture_output=True)


def scan(path: Path) -> None:
    with tempfile.TemporaryDirectory() as out:
        cold("scan", "orca", path.parent, "--out", out)


def post(client: httpx.Client, route: str, path: Path) -> None:
    with path.open("rb") as file:
        client.post(route, files={"file": file}).raise_for_status()


def stream(url: str, path: Path) -> None:
    """As quickly as it is taken, in messages of 10 s."""
    with connect(f"ws{url[4:]}/stream/orca?sample_rate={RATE}", proxy=None) as socket:
        (reader := threading.Thread(target=lambda: list(socket))).start()
        for block in soundfile.blocks(path, 10 * RATE, dtype="int16"):
            socket.send(block.tobytes())
        socket.send("end")
        reader.join()


def ways(folder: Path) -> None:
    predictor, paths = earbone.load("orca"), []
    for seconds in (3, 600):
        (folder / str(seconds)).mkdir()
        paths.append(write_recording(folder / str(seconds) / "a.wav", seconds))
    started = time.perf_counter()
    with running_service() as (url, _), httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        print(f"The service is ready in {time.perf_counter() - started:.2f} s.")
        for program in ("earbone", "earbone-train"):
            print(f"{program} --help answers in {best_s(partial(cold, '--help', program=program)):.2f} s.")
        rows = {
            "The floor": with_libsndfile,
            "Python": predictor.predict,
            "`POST /predict`": partial(post, client, "/predict/orca"),
            "The page, with its spectrogram": partial(post, client, "/page/orca/view"),
            "The WebSocket": partial(stream, url),
            "`earbone predict`": partial(cold, "predict", "orca"),
            "`earbone scan`": scan,
            "`earbone listen`": lambda path: cold("listen", "orca", "-", stdin=path),
        }
        print("\n| Milliseconds | 3 s | 10 minutes |\n| --- | --- | --- |")
        for name, way in rows.items():
            print("|", name, "|", *(f"{best_s(partial(way, path)) * 1000:,.0f} |" for path in paths), flush=True)


if __name__ == "__main__":
    for part in (forms, ways):
        if sys.argv[1:] in ([], [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
