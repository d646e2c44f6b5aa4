"""`earbone scan` from start to end."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn

from earbone.bundle.manifest import Manifest
from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.progress import console, say
from earbone.target import EventTarget, Threshold, TwoClasses
from earbone_service.archive import Recording, is_url, list_recordings
from earbone_service.formats.writer import printable
from earbone_service.scan.export import OUTPUTS, ExportOptions, Totals, export
from earbone_service.scan.pools import Cluster, Processes, scan_all
from earbone_service.scan.worker import Job
from earbone_service.storage.scans import SCAN_FILE, FileScores, ScanDatabase, open_scan

_LOG_EVERY_S = 30
_STATUSES = ("ok", "partial", "failed")


def scan(
    manifest: Manifest,
    store: Store,
    source: str,
    out: Path,
    options: ExportOptions,
    workers: int,
    scheduler: str | None,
) -> None:
    _refuse_to_overwrite(out)
    source = source.rstrip("/") if is_url(source) else str(Path(source).expanduser().resolve())
    recordings = list_recordings(source)
    out.mkdir(parents=True, exist_ok=True)
    with open_scan(out) as database:
        database.require_settings(task=manifest.task, version=manifest.version, source=source)
        database.put_settings(threshold=_stored_threshold(options.target))
        waiting = [recording for recording in recordings if not database.is_done(recording.path, recording.stamp)]
        say(f"{len(recordings)} files, of which {len(waiting)} are new, changed or failed before.")
        if waiting:
            job = Job(manifest.task, manifest.version, store.root, options.target.class_thresholds)
            pool = Cluster(scheduler) if scheduler else Processes(min(workers, len(waiting)))
            with closing(pool):
                _store_results(scan_all(pool, job, waiting), waiting, database)
        totals = export(database, [recording.path for recording in recordings], manifest.model, options, out)
    for notice in manifest.notices:
        say(notice.message)
    _print_totals(totals, out)


def _refuse_to_overwrite(out: Path) -> None:
    taken = [out / name for name in OUTPUTS if (out / name).exists()]
    if taken and not (out / SCAN_FILE).exists():
        raise EarboneError("output_exists", f"{taken[0]} is no scan's, and would be replaced. Use another --out.")


def _stored_threshold(target: EventTarget) -> Threshold:
    return target.threshold if isinstance(target, TwoClasses) else target.class_thresholds


def _store_results(
    results: Iterable[tuple[Recording, FileScores]], waiting: Sequence[Recording], database: ScanDatabase
) -> None:
    """And show the speed and the time left."""
    total_bytes = sum(recording.size + 1 for recording in waiting)  # so that an empty file counts too
    done_bytes = 0
    audio_s = 0.0
    started = logged = time.monotonic()
    columns = (BarColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        line = bar.add_task("Starting", total=total_bytes)
        for count, (recording, scores) in enumerate(results, start=1):
            database.put(recording.path, recording.stamp, scores)
            if scores.audio:
                audio_s += scores.audio.duration_s
            else:
                say(printable(f"{recording.path}: {scores.notices[0].message}"))
            done_bytes += recording.size + 1
            now = time.monotonic()
            left = timedelta(seconds=round((now - started) * (total_bytes / done_bytes - 1)))
            state = f"{count} of {len(waiting)} files, {audio_s / (now - started):,.0f} times real time, {left} left"
            bar.update(line, completed=done_bytes, description=state)
            if not console.is_terminal and (now - logged > _LOG_EVERY_S or count == len(waiting)):
                say(state)
                logged = now


def _print_totals(totals: Totals, out: Path) -> None:
    statuses = ", ".join(f"{totals.statuses[status]} {status}" for status in _STATUSES)
    print(f"{totals.events} events in {totals.statuses.total()} files ({statuses}). The tables are in {out}.")
    for reason, count in totals.without_clock.items():
        say(f"For each of {count} files, {reason}. They are left out of presence.csv.")
