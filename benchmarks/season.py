"""Times the work of a season, on every core and with each command's start.

    python benchmarks/season.py

It scans two hours in three forms, evaluates on them, and reports on a year at five sites. That year is one scanned
hour, stored again under each hour's name with its scores lowered in nine hours of ten.
"""

import os
import subprocess
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import httpx

from common import command, write_recording
from earbone.scans.database import read_scan, write_scan
from earbone_service.results.export import write_tables
from earbone_service.results.scan_result import ScanResult

NEW_YEAR = datetime(2025, 1, 1)


def timed(title: str, program: str, *arguments: object) -> None:
    started = time.perf_counter()
    subprocess.run([command(program), *map(str, arguments)], check=True, capture_output=True)
    print(f"| {title} | {time.perf_counter() - started:.1f} |", flush=True)


def linked(original: Path, folder: Path, count: int, apart_s: int) -> Path:
    folder.mkdir()
    for index in range(count):
        os.link(original, folder / f"{NEW_YEAR + timedelta(seconds=index * apart_s):%Y%m%dT%H%M%SZ}{original.suffix}")
    return folder


def scans(scratch: Path) -> None:
    hour = write_recording(scratch / "hour.wav", 3600)
    minute = write_recording(scratch / "minute.wav", 60)
    encode = ["ffmpeg", "-nostdin", "-v", "error", "-i"]
    subprocess.run([*encode, hour, "-c:a", "aac", "-aac_coder", "fast", scratch / "hour.ts"], check=True)
    for epoch in (1735689600, 1735700000):
        folder = scratch / "node" / "hls" / str(epoch)
        folder.mkdir(parents=True)
        cut = ["-c", "copy", "-f", "segment", "-segment_time", "10", "-segment_list", folder / "live.m3u8"]
        subprocess.run([*encode, scratch / "hour.ts", *cut, folder / "live%03d.ts"], check=True)
    archives = {
        "2 WAV files of an hour": linked(hour, scratch / "hours", 2, 3600),
        "120 WAV files of a minute, with pauses": linked(minute, scratch / "paused", 120, 120),
        "The same, one after another": linked(minute, scratch / "joined", 120, 60),
        "2 MPEG-TS files of an hour": linked(scratch / "hour.ts", scratch / "streams", 2, 7200),
        "The same, as Orcasound's 720 segments": scratch / "node",
    }
    for title, folder in archives.items():
        timed(f"Scanning {title}", "earbone", "scan", "orca", folder, "--out", f"{folder}-out")
    for path in list((scratch / "hours").iterdir()):
        path.with_suffix(".txt").write_text("".join(f"{at_s}\t{at_s + 1}\torca\n" for at_s in range(5, 3600, 20)))
    evaluate = ["earbone-train", "evaluate", "orca", "--data", scratch / "hours"]
    timed("Evaluating on the 2 WAV files, with 360 marks", *evaluate)
    timed("The same, from the stored scan", *evaluate, "--scan", scratch / "hours-out")


def year(scratch: Path) -> None:
    with read_scan(scratch / "hours-out") as scan:
        settings = scan.settings
        busy = scan.get(scan.files()[0].path)
    quiet = replace(
        busy, windows=busy.windows.copy(), peaks=busy.peaks[:0], embeddings=busy.embeddings[:0], sounds=busy.sounds[:0]
    )
    quiet.windows["score"] /= 10
    busy = replace(busy, peaks=quiet.peaks, embeddings=quiet.embeddings)
    site = scratch / "site0"
    site.mkdir()
    with write_scan(site) as scan:
        scan.put_settings(**settings)
        for hour in range(365 * 24):
            scan.put(f"/{NEW_YEAR + timedelta(hours=hour):%Y%m%dT%H%M%SZ}.wav", "0", quiet if hour % 10 else busy)
    started = time.perf_counter()
    result = ScanResult.read(site, Path("models"))
    write_tables(result)
    print(f"| The tables of a year with {len(result.survey.events):,} events | {time.perf_counter() - started:.1f} |")
    for number in range(1, 5):
        subprocess.run(["cp", "-al", site, scratch / f"site{number}"], check=True)
    options = ["--out", scratch / "report.html", "--position=48.5,-123", "--timezone=America/Vancouver"]
    timed("The report of five such years", "earbone", "report", *scratch.glob("site?"), *options)
    review(site)


def review(site: Path) -> None:
    started = time.perf_counter()
    with subprocess.Popen([command("earbone"), "review", site], stdout=subprocess.PIPE, text=True) as process:
        url, token = process.stdout.readline().split()[1].split("#")
        with httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False) as client:
            client.get(f"{url}api/queue?order=score").raise_for_status()
            print(f"| Opening one such year for review | {time.perf_counter() - started:.1f} |")
            seconds = median(client.get(f"{url}api/queue?order=hours").elapsed.total_seconds() for _ in range(5))
            print(f"| Its next events, to settle each hour | {seconds:.2f} |")
        process.kill()


if __name__ == "__main__":
    print("| | Seconds |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        scans(Path(folder))
        year(Path(folder))
