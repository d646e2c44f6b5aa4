"""What the benchmarks share."""

import os
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import soundfile
import soxr

RATE = 48_000
EXAMPLE = Path(__file__).parent.parent / "examples" / "synthetic-orca.flac"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def write_recording(path: Path, seconds: int, channels: int = 1, clips: Sequence[Path] = ()) -> Path:
    """48 kHz, 16-bit. It loops the clips: by default real ones if EARBONE_TEST_DATA is set, or else the example."""
    calls = sorted(Path(os.environ.get("EARBONE_TEST_DATA", "none"), "orca", "audio").glob("devel_*"))[:60]
    clips = clips or calls or [EXAMPLE]
    parts = [soxr.resample(*soundfile.read(clip, dtype="float32", always_2d=True), RATE)[:, -1] for clip in clips]
    loop = np.concatenate([0.5 * part / np.abs(part).max() for part in parts])
    with soundfile.SoundFile(path, "w", RATE, channels, "PCM_16") as file:
        for second in range(seconds):
            places = np.arange(second * RATE, (second + 1) * RATE)[:, None] + 7 * RATE * np.arange(channels)
            file.write(loop[places % len(loop)])
    return path


def peak_mib(pid: int | str = "self") -> float:
    return memory_mib(pid, "VmHWM")


def family_mib(pid: int) -> float:
    """With the processes that it has started. What they share is counted once."""
    started = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    lines = [
        line for member in (pid, *started) for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
    ]
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def memory_mib(pid: int | str, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def children_peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def command(name: str) -> str:
    return str(Path(sys.executable).with_name(name))


@contextmanager
def running_service(*options: str) -> Iterator[tuple[str, int]]:
    """A service on loopback: its address and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [command("earbone"), "serve", f"--port={port}", *options], stderr=subprocess.DEVNULL
    ) as server:
        try:
            with httpx.Client(trust_env=False) as client:
                for _ in range(3000):
                    try:
                        client.get(f"{url}/ready")
                        break
                    except httpx.ConnectError:
                        time.sleep(0.01)
            yield url, server.pid
        finally:
            server.terminate()
