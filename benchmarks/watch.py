"""Measures `earbone watch` on loopback: 50 sites in real time, and one site over days that are replayed at speed.

    python benchmarks/watch.py [DAYS]

The streams are AAC at 48 kHz in segments of 10 s, as Orcasound's are. Each playlist lists the last 12 hours.
The replayed site has a call a minute, and 64 MiB for its clips.
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import soundfile

from common import EXAMPLE, command, memory_mib, peak_mib

SITES, MEASURED_S, LISTED = 50, 60, 4320
SEGMENT_S, SEGMENTS = 10.005333, 6  # a whole number of AAC frames


def segments(folder: Path) -> list[bytes]:
    example, rate = soundfile.read(EXAMPLE)
    soundfile.write(folder / "a.wav", np.r_[example[:, 1], np.tile(example[:, 0], 4)], rate)
    cut = ["-ar", "48000", "-f", "segment", "-segment_time", str(SEGMENT_S - 0.001), folder / "%d.ts"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", folder / "a.wav", *cut], check=True)
    return [(folder / f"{number}.ts").read_bytes() for number in range(SEGMENTS)]


@contextmanager
def watching(sites: int, listed: Callable[[int], range], target_s: float) -> Iterator[tuple[int, Path, list[int]]]:
    """`listed` gives a playlist's segments, from the last one that was fetched. That one's number is yielded too."""
    fetched = [0]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path.endswith(".ts"):
                fetched[0] = int(Path(self.path).stem)
                body = contents[fetched[0] % SEGMENTS]
            else:
                numbers = listed(fetched[0])
                head = f"#EXTM3U\n#EXT-X-TARGETDURATION:{target_s}\n#EXT-X-MEDIA-SEQUENCE:{numbers.start}\n"
                body = (head + "".join(f"#EXTINF:{SEGMENT_S},\n{number}.ts\n" for number in numbers)).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 2 * SITES
    with tempfile.TemporaryDirectory() as scratch, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        folder = Path(scratch)
        contents = segments(folder)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = f"source = 'http://127.0.0.1:{server.server_port}/live.m3u8'"
        lines = ["out = 'heard'", "port = 0", "clips_mib = 64", *(f"[sites.s{n}]\n{source}" for n in range(sites))]
        (folder / "sites.toml").write_text("\n".join(lines))
        with subprocess.Popen([command("earbone"), "watch", folder / "sites.toml"], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            try:
                yield process.pid, folder / "heard", fetched
            finally:
                process.kill()
                server.shutdown()


def cpu_s(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100


def many_sites() -> None:
    began = time.time()
    with watching(SITES, lambda _: range(LISTED + int((time.time() - began) / SEGMENT_S)), 10) as (pid, _, _):
        time.sleep(15)
        before_s = cpu_s(pid)
        time.sleep(MEASURED_S)
        print(
            f"{SITES} sites: {(cpu_s(pid) - before_s) / MEASURED_S:.2f} cores, at most {peak_mib(pid):.0f} MiB",
            flush=True,
        )


def replayed(days: int) -> None:
    with watching(1, lambda last: range(last, last + 500), 0.1) as (pid, out, fetched):
        for day in range(1, days + 1):
            while fetched[0] * SEGMENT_S < day * 86_400:
                time.sleep(0.5)
            clips, stored = (
                sum(path.stat().st_size for path in out.glob(f"s0/{name}")) / 2**20
                for name in ("clips/2*", "scan.sqlite")
            )
            print(
                f"Day {day}: {memory_mib(pid):.0f} MiB of memory, {clips:.0f} of clips, {stored:.1f} of scores",
                flush=True,
            )


if __name__ == "__main__":
    many_sites()
    replayed(int(sys.argv[1]) if sys.argv[1:] else 7)
