"""`earbone scan` from start to end."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn

from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.predictor import Predictor
from earbone.progress import console, say
from earbone_service.formats import printable
from earbone_service.scan import ledger as ledgers
from earbone_service.scan.archive import Recording, is_url, list_recordings
from earbone_service.scan.export import OUTPUTS, View, export
from earbone_service.scan.ledger import Ledger, open_ledger
from earbone_service.scan.pools import Cluster, Processes, scan_all
from earbone_service.scan.scores import FileScores, Job

_LOG_EVERY_S = 30
_STATUSES = ("ok", "partial", "failed")


def scan(
    predictor: Predictor, store: Store, source: str, out: Path, view: View, workers: int, scheduler: str | None
) -> None:
    manifest = predictor.manifest
    if not (out / ledgers.NAME).exists() and (taken := [name for name in OUTPUTS if (out / name).exists()]):
        raise EarboneError("output_exists", f"{out / taken[0]} is no scan's, and would be replaced. Use another --out.")
    source = source.rstrip("/") if is_url(source) else str(Path(source).expanduser().resolve())
    recordings = list_recordings(source)
    out.mkdir(parents=True, exist_ok=True)
    with open_ledger(out) as ledger:
        ledger.require(task=manifest.task, version=manifest.version, source=source)
        ledger.note(threshold=view.threshold)
        waiting = [recording for recording in recordings if not ledger.is_done(recording)]
        say(f"{len(recordings)} files, of which {len(waiting)} are new, changed or failed before.")
        if waiting:
            job = Job(manifest.task, manifest.version, store.root, view.threshold)
            with closing(Cluster(scheduler) if scheduler else Processes(min(workers, len(waiting)))) as pool:
                _record(scan_all(pool, job, waiting), waiting, ledger)
        counts = export(ledger, recordings, manifest.model, view, out)
    for notice in manifest.notices:
        say(notice.message)
    statuses = ", ".join(f"{counts.pop(status, 0)} {status}" for status in _STATUSES)
    print(f"{counts.pop('events')} events in {len(recordings)} files ({statuses}). The tables are in {out}.")
    for reason, count in counts.items():
        say(f"For each of {count} files, {reason}. They are left out of presence.csv.")


def _record(results: Iterable[tuple[Recording, FileScores]], waiting: Sequence[Recording], ledger: Ledger) -> None:
    """Store each result, and show the speed and the time left."""
    total_bytes, done_bytes, audio_s = sum(recording.size + 1 for recording in waiting), 0, 0.0
    started = logged = time.monotonic()
    with Progress(
        BarColumn(), TextColumn("{task.description}"), console=console, disable=not console.is_terminal
    ) as bar:
        line = bar.add_task("Starting", total=total_bytes)
        for count, (recording, scores) in enumerate(results, start=1):
            ledger.put(recording, scores)
            if scores.audio is None:
                say(printable(f"{recording.path}: {scores.notices[0].message}"))
            done_bytes, now = done_bytes + recording.size + 1, time.monotonic()
            audio_s += scores.audio.duration_s if scores.audio else 0
            left = timedelta(seconds=round((now - started) * (total_bytes / done_bytes - 1)))
            state = f"{count} of {len(waiting)} files, {audio_s / (now - started):,.0f} times real time, {left} left"
            bar.update(line, completed=done_bytes, description=state)
            if not console.is_terminal and (now - logged > _LOG_EVERY_S or count == len(waiting)):
                say(state)
                logged = now
