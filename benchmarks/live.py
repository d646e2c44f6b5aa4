"""Measures live scoring on loopback: 100 WebSocket streams in real time, and `listen` on a day replayed at speed.

python benchmarks/live.py
"""

import asyncio
import json
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import soundfile
from websockets.asyncio.client import connect

from common import RATE, command, memory_mib, running_service, write_recording

STREAMS, STREAM_S, CHUNKS_PER_S = 100, 60, 4


async def paced(send, pcm: bytes, sent_at: list[float]) -> None:
    """In real time. `sent_at[n]` is when second n + 1 was complete."""
    size, started = 2 * RATE // CHUNKS_PER_S, time.perf_counter()
    for index in range(len(pcm) // size):
        await asyncio.sleep(started + (index + 1) / CHUNKS_PER_S - time.perf_counter())
        if (index + 1) % CHUNKS_PER_S == 0:
            sent_at.append(started + (index + 1) / CHUNKS_PER_S)
        await send(pcm[index * size : (index + 1) * size])


async def one_stream(url: str, pcm: bytes, delay_s: float) -> list[float]:
    """How long after its last sample each window's score came."""
    await asyncio.sleep(delay_s)
    async with connect(f"ws{url[4:]}/stream/orca?sample_rate={RATE}", proxy=None) as socket:
        sent_at, lags = [], []
        sending = asyncio.create_task(paced(socket.send, pcm, sent_at))
        while len(lags) < STREAM_S - 5:
            if (message := json.loads(await socket.recv()))["type"] == "window":
                lags.append(time.perf_counter() - sent_at[int(message["end_s"]) - 1])
        await sending
    return lags


async def many_streams(pcm: bytes) -> None:
    with running_service() as (url, pid):
        streams = (one_stream(url, pcm, index / STREAMS) for index in range(STREAMS))
        lags = np.array(await asyncio.wait_for(asyncio.gather(*streams), 3 * STREAM_S))
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))
        print(
            f"{STREAMS} streams: scores come {np.median(lags):.2f} s after a window's end, at worst {lags.max():.2f} s,"
        )
        print(f"  and at worst {lags[:, -5:].max():.2f} s in the last 5 s.")
        print(f"  The service used {ticks / 100 / STREAM_S:.1f} cores and {memory_mib(pid):.0f} MiB.")


def listener(*options: str) -> subprocess.Popen:
    arguments = [command("earbone"), "listen", "orca", "-", f"--rate={RATE}", "--start=2024-01-01T00:00:00Z", *options]
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


async def event_latency(pcm: bytes) -> None:
    with listener() as process:
        sent_at, lags = [], []

        def watch() -> None:
            for message in map(json.loads, process.stdout):
                if message["type"] == "event_start" and (end_s := int(message["start"][17:19]) + 3) < STREAM_S - 3:
                    lags.append(time.perf_counter() - sent_at[end_s - 1])

        (watcher := threading.Thread(target=watch)).start()
        await paced(lambda chunk: asyncio.to_thread(process.stdin.write, chunk), pcm, sent_at)
        process.stdin.close()
        watcher.join()
    print(f"listen: {len(lags)} events, reported at worst {max(lags):.2f} s after their first window's end")


def a_day(pcm: bytes, clips: Path) -> None:
    with listener(f"--clips={clips}") as process:
        (reader := threading.Thread(target=lambda: sum(1 for _ in process.stdout))).start()
        memory, started = [], time.perf_counter()
        for _ in range(24):
            for _ in range(3600 // STREAM_S):
                process.stdin.write(pcm)
            memory.append(memory_mib(process.pid))
            for clip in clips.iterdir():
                clip.unlink()
        process.stdin.close()
        reader.join()
    print(f"24 hours in {time.perf_counter() - started:.0f} s: MiB after each hour", *(f"{mib:.0f}" for mib in memory))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        minute = soundfile.read(write_recording(Path(scratch, "a.wav"), STREAM_S), dtype="int16")[0].tobytes()
        asyncio.run(many_streams(minute))
        asyncio.run(event_latency(minute))
        a_day(minute, Path(scratch, "clips"))
