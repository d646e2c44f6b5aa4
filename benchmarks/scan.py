"""Times `earbone scan` on every core, start-up and tables included. It needs 9 GB of temporary space.

python benchmarks/scan.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import RATE, command, write_recording

ARCHIVES = [(8, 3600), (5000, 10), (1, 360), (1, 86_400)]  # files, and the seconds of each
PEAK_OF_CHILDREN = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def main() -> None:
    print("| Archive | Times real time | Hours for a terabyte | Largest process |\n| --- | --- | --- | --- |")
    for count, seconds in ARCHIVES:
        with tempfile.TemporaryDirectory() as scratch:
            original, archive = write_recording(Path(scratch, "one.rf64"), seconds), Path(scratch, "archive")
            archive.mkdir()
            for index in range(count):
                os.link(original, archive / f"{index}.wav")
            scan = [command("earbone"), "scan", "orca", archive, "--out", Path(scratch, "out")]
            started = time.perf_counter()
            peak_mib = int(subprocess.check_output([sys.executable, "-c", PEAK_OF_CHILDREN, *scan])) / 1024
            speed = count * seconds / (time.perf_counter() - started)
            hours = 1e12 / (2 * RATE) / speed / 3600
            print(f"| {count} x {seconds} s | {speed:,.0f} | {hours:.1f} | {peak_mib:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
