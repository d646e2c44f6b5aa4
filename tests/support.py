"""Signals, commands and a real server for the tests."""

import csv
import io
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from http.server import ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import av
import httpx
import numpy as np
import soundfile
from websockets import ConnectionClosedOK
from websockets.sync.client import connect

import earbone

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "synthetic-orca.flac"
FIRST_ORCA = "20270104-e4b121e1"  # it stays in every release, whichever bundle is the default
RATE = 16_000
START = "2024-05-01T06:30:00Z"


def noise(seconds, rate=RATE, seed=0):
    return 0.01 * np.random.default_rng(seed).standard_normal(round(seconds * rate), np.float32)


def example():
    """Noise, and the same with a call from 6 to 7.5 s: (2, samples) at RATE."""
    return 30 * soundfile.read(EXAMPLE, dtype="float32")[0].T


def chunk(tag, body):
    return tag + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def written(samples, rate=RATE, container="WAV", subtype="PCM_16"):
    buffer = io.BytesIO()
    soundfile.write(buffer, np.transpose(samples), rate, subtype, format=container)
    return buffer.getvalue()


def encoded(samples, container, codec, rate=RATE, to_rate=48_000, **options):
    """(samples,) or (2, samples) through one of FFmpeg's encoders."""
    buffer, layout = io.BytesIO(), "mono" if samples.ndim == 1 else "stereo"
    with av.open(buffer, "w", container, options=options) as output:
        stream = output.add_stream(codec, to_rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(np.atleast_2d(samples)), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def window_scores(result):
    windows = result["windows"] if isinstance(result, dict) else result.model_dump()["windows"]
    return np.array([window["score"] for window in windows], float)


def codes(result):
    return {notice.code for notice in result.notices}


def executable(name):
    return str(Path(sys.executable).with_name(name))


def run(name, *arguments, status=0, **options):
    done = subprocess.run([executable(name), *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(models, log=subprocess.DEVNULL, **settings):
    """A client of a real `earbone serve` on loopback. Its process is `client.process`."""
    port = free_port()
    environment = os.environ | {f"EARBONE_{name.upper()}": str(value) for name, value in settings.items()}
    command = [executable("earbone"), "serve", f"--port={port}", f"--models={models}"]
    with (
        subprocess.Popen(command, env=environment, stderr=log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):

        def answers():
            assert process.poll() is None
            try:
                return client.get("/health").is_success
            except httpx.ConnectError:
                return False

        try:
            eventually(answers)
            client.process = process
            yield client
        finally:
            process.terminate()


@contextmanager
def reviewing(folder, *options):
    """A client of a real `earbone review`, with its token. `client.address` is what the command printed."""
    command = [executable("earbone"), "review", *map(str, (folder, *options))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[1]
            url, token = address.split("#")
            with httpx.Client(
                base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
            ) as client:
                client.address = address
                yield client
        finally:
            process.kill()  # so every test is one of a crash too


@contextmanager
def web(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def stream(client, query, chunks, **options):
    with connect(
        f"ws://127.0.0.1:{client.base_url.port}/stream/{query}", proxy=None, max_queue=None, **options
    ) as socket:
        messages = [json.loads(socket.recv())]
        for chunk in chunks if messages[0]["type"] == "ready" else []:
            socket.send(chunk)
        while messages[-1]["type"] != "error":
            try:
                messages.append(json.loads(socket.recv()))
            except ConnectionClosedOK:
                break
        return messages


def table(path, separator=","):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=separator))


@cache
def squeaky(count, seed):
    """Noise with a squeak every 10 s, each of which the bundle of release 0.1.0 takes for a call."""
    rng, first_orca = np.random.default_rng(seed), earbone.load("orca", FIRST_ORCA)
    tries = (_squeak(rng) for _ in range(100 * count))
    pieces = list(islice((piece for piece in tries if first_orca.predict(piece, RATE).score > 0.74), count))
    assert len(pieces) == count
    return np.concatenate(pieces)


def _squeak(rng):
    arch = np.sin(np.linspace(0, np.pi, RATE // 2))
    wobble = np.interp(np.linspace(0, 20, len(arch)), range(21), rng.normal(size=21))
    phase = 2 * np.pi * np.cumsum(rng.uniform(900, 1100) * (1 + 0.15 * arch + 0.03 * wobble)) / RATE
    piece = noise(10, seed=rng.integers(2**32))
    partials = sum(rng.lognormal(0, 0.4) * np.sin(n * phase) for n in range(1, 6))
    piece[5 * RATE :][: len(arch)] += 0.01 * arch**0.5 * partials
    return piece


def sea(seconds, calls=(), seed=0):
    """Noise, with the example's call of about 1.3 s at each of these times."""
    spectrum = np.fft.rfft(example()[1, 6 * RATE : int(7.5 * RATE)])
    spectrum[: len(spectrum) // 14] = 0  # the rumble, up to 570 Hz
    call = np.fft.irfft(spectrum)
    samples = noise(seconds, seed=seed)
    for at_s in calls:
        part = samples[round(at_s * RATE) :][: len(call)]
        part += (0.02 / call.std() * call * np.hanning(len(call)) ** 0.2)[: len(part)]
    return samples


def save(path, samples, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(written(samples, container=path.suffix[1:].upper(), **options))
    return path


def hls_segments(samples, seconds):
    """The name, duration and bytes of each, as FFmpeg cuts AAC in MPEG-TS for an Orcasound node."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"segment_time": str(seconds), "segment_list": f"{folder}/list.csv", "segment_format": "mpegts"}
        with av.open(f"{folder}/live%03d.ts", "w", "segment", options=options) as output:
            stream = output.add_stream("aac", 48_000, layout="mono")
            frame = av.AudioFrame.from_ndarray(np.atleast_2d(samples), "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
        rows = csv.reader(Path(folder, "list.csv").read_text().splitlines())
        return [(name, float(end) - float(start), Path(folder, name).read_bytes()) for name, start, end in rows]


def playlist(segments, first=0, ended=False, query=""):
    lines = ["#EXTM3U", f"#EXT-X-MEDIA-SEQUENCE:{first}", f"#EXT-X-TARGETDURATION:{round(segments[0][1])}"]
    for name, seconds, _ in segments:
        lines += [f"#EXTINF:{seconds:.6f},", name + query]
    return "\n".join([*lines, "#EXT-X-ENDLIST" if ended else "", ""])


def seconds(text, since=START):
    return (datetime.fromisoformat(text) - datetime.fromisoformat(since)).total_seconds()


def of_type(messages, *kinds):
    return [message for message in messages if message["type"] in kinds]


@contextmanager
def listening(source, *options):
    """The process, and its messages as they come."""
    command, messages = [executable("earbone"), "listen", "orca", source, *options], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        reader = threading.Thread(target=lambda: messages.extend(map(json.loads, process.stdout)))
        reader.start()
        try:
            yield process, messages
        finally:
            process.terminate()
            reader.join()
