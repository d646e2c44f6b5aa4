"""Puts a service of its own under load, on loopback. The clients share the machine's cores with it.

python benchmarks/load.py
"""

import http.client
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from common import family_mib, peak_mib, running_service, write_recording


def requests(
    url: str, route: str, body: bytes | None, count: int, pause_s: float = 0
) -> list[tuple[int, bytes, float]]:
    """Each answer's status, body and seconds. A client that is told to wait does."""
    connection, answers = http.client.HTTPConnection(url.removeprefix("http://"), timeout=120), []
    for _ in range(count):
        started = time.perf_counter()
        connection.request("POST" if body else "GET", route, body)
        response = connection.getresponse()
        answers.append((response.status, response.read(), time.perf_counter() - started))
        time.sleep(float(response.getheader("Retry-After", pause_s)))
    return answers


def crowd(url: str, body: bytes, clients: int, each: int) -> list[tuple[int, bytes, float]]:
    with ThreadPoolExecutor(clients) as pool:
        jobs = [pool.submit(requests, url, "/predict/orca", body, each) for _ in range(clients)]
        return [answer for job in jobs for answer in job.result()]


def short_clips(folder: Path) -> None:
    body = write_recording(folder / "short.wav", 3).read_bytes()
    with running_service() as (url, pid):
        median_s = np.median([seconds for *_, seconds in crowd(url, body, 1, 500)])
        print(f"3 s clips, one client: median {median_s * 1000:.1f} ms")
        for done in range(2500, 10_001, 2500):
            started, answers = time.perf_counter(), crowd(url, body, 10, 250)
            rate = sum(status == 200 for status, *_ in answers) / (time.perf_counter() - started)
            print(f"3 s clips, 10 clients: {rate:.0f} a second, {family_mib(pid):.0f} MiB after {done} requests")


def overload(folder: Path) -> None:
    body = write_recording(folder / "minute.wav", 60).read_bytes()
    with running_service() as (url, pid), ThreadPoolExecutor(1) as watcher:
        [(_, right, _)] = crowd(url, body, 1, 1)
        health = watcher.submit(requests, url, "/health", None, 600, 0.02)
        answers = crowd(url, body, 64, 20)
        outcomes = Counter("right" if content == right else status for status, content, _ in answers)
        slowest_s = np.quantile([seconds for *_, seconds in health.result()], 0.99)
        print(f"1-minute files, 64 clients: {dict(outcomes)}, peak {peak_mib(pid):.0f} MiB")
        print(f"/health meanwhile: {slowest_s * 1000:.0f} ms at the 99th percentile")


def long_upload(folder: Path) -> None:
    path = write_recording(folder / "long.wav", 3600, channels=8)
    with running_service() as (url, pid), path.open("rb") as file:
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=300, blocksize=2**20)
        started = time.perf_counter()
        connection.request("POST", "/predict/orca", file, {"Content-Length": str(path.stat().st_size)})
        status, took_s = connection.getresponse().status, time.perf_counter() - started
        print(f"An hour of 8 channels: status {status} in {took_s:.0f} s, peak {peak_mib(pid):.0f} MiB")


if __name__ == "__main__":
    for benchmark in (short_clips, overload, long_upload):
        with tempfile.TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
