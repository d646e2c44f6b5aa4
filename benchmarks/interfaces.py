"""Times orca scoring through Python, the command line and HTTP, on small and large files. Start-up is included.

python benchmarks/interfaces.py
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx

import earbone
from common import command, running_service, write_recording

INPUTS = [("wav", 3, 1), ("wav", 60, 8), ("wav", 3600, 1), ("flac", 3600, 1)]  # format, seconds and channels


def best_of_three(work: Callable[[], object]) -> str:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return f"{min(times) * 1000:,.0f} ms"


def post_form(client: httpx.Client, path: Path) -> None:
    with path.open("rb") as file:
        client.post("/predict/orca", files={"file": file}).raise_for_status()


def main() -> None:
    predictor, started = earbone.load("orca"), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, running_service() as (url, _):
        print(f"The service is ready in {time.perf_counter() - started:.2f} s.")
        print("--help answers in", best_of_three(partial(subprocess.check_output, [command("earbone"), "--help"])))
        print("\n| File | Python, loaded | Command, from cold | HTTP form |\n| --- | --- | --- | --- |")
        client = httpx.Client(base_url=url, timeout=120, trust_env=False)
        for form, seconds, channels in INPUTS:
            path = write_recording(Path(folder, f"audio.{form}"), seconds, channels)
            ways = [
                partial(predictor.predict, path),
                partial(subprocess.check_output, [command("earbone"), "predict", "orca", path]),
                partial(post_form, client, path),
            ]
            print(
                f"| {seconds} s, {channels}-channel {form.upper()} | {' | '.join(map(best_of_three, ways))} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
