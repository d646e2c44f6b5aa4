"""`earbone scan` from start to end."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.grid import Grid
from earbone.predictor import Predictor
from earbone.progress import progress, say
from earbone.scans.database import SCAN_FILE, ScanDatabase, read_scan, write_scan
from earbone.scans.file_scores import FileScores, Join
from earbone.target import Threshold
from earbone_service.archive.headers import Header
from earbone_service.archive.listing import Recording, list_recordings
from earbone_service.archive.stores import is_url
from earbone_service.formats.names import printable
from earbone_service.results.clockwork import clockwork_warnings
from earbone_service.results.export import OUTPUTS, write_picture, write_tables
from earbone_service.results.scan_result import ScanResult, stored_threshold
from earbone_service.scan.pace import Pace
from earbone_service.scan.pools import Cluster, Pool, Processes, run_all
from earbone_service.scan.resuming import follow_archive
from earbone_service.scan.worker import Job, header_of, scan_file, scan_join
from earbone_service.storage.reviews import Reviews
from earbone_service.timeline.clock import Clock
from earbone_service.timeline.lines import Timeline

_STATUSES = ("ok", "partial", "failed")
_DIED = FileScores.failure("worker_died", "The worker died on this file, also when it was tried alone.")


@dataclass(frozen=True)
class Choices:
    """What is None stays as it was in an earlier run."""

    version: str | None
    threshold: Threshold | None
    bout_gap_s: float | None
    timezone: str | None
    time_pattern: str | None


def scan(
    task: str, source: str, out: Path, choices: Choices, store: Store, workers: int, scheduler: str | None
) -> bool:
    """Whether any file was scored, now or before."""
    _refuse_to_overwrite(out)
    Clock(choices.time_pattern, choices.timezone)
    predictor = _predictor(task, choices, _earlier_settings(out), store)
    target = predictor.require_events()
    manifest = predictor.manifest
    source = source.rstrip("/") if is_url(source) else str(Path(source).expanduser().resolve())
    recordings = list_recordings(source)
    out.mkdir(parents=True, exist_ok=True)
    with write_scan(out) as database, closing(Cluster(scheduler) if scheduler else Processes(workers)) as pool:
        follow_archive(database, source, recordings, Reviews(out, target.positives[0]))
        database.put_settings(task=task, version=manifest.version, source=source, threshold=stored_threshold(target))
        _remember(database, choices)
        job = Job(task, manifest.version, store.root, target.class_thresholds)
        _score_files(database, recordings, job, pool)
        _read_headers(database, pool)
        _score_joins(database, manifest.model.embedder.grid, job, pool)
        database.commit()
        result = ScanResult.read(out, store.root)
        write_tables(result)
        write_picture(result)
    return _print_totals(result)


def _refuse_to_overwrite(out: Path) -> None:
    taken = [out / name for name in OUTPUTS if (out / name).exists()]
    if taken and not (out / SCAN_FILE).exists():
        raise EarboneError("output_exists", f"{taken[0]} is no scan's, and would be replaced. Use another --out.")


def _earlier_settings(out: Path) -> dict[str, Any]:
    if not (out / SCAN_FILE).exists():
        return {}
    with read_scan(out) as database:
        return database.settings


def _predictor(task: str, choices: Choices, earlier: dict[str, Any], store: Store) -> Predictor:
    if earlier.get("is_live"):
        raise EarboneError("mixed_scan", "This result is a watched site's. Use another --out.")
    for name, wanted in (("task", task), ("version", choices.version)):
        if wanted and earlier.get(name, wanted) != wanted:
            cause = f"This result was made with the {name} {earlier[name]}, and cannot be mixed with {wanted}."
            raise EarboneError("mixed_scan", f"{cause} Use that {name} again, or another --out.")
    manifest = store.load(task, earlier.get("version", choices.version))
    if not choices.version and manifest.version != store.active(task):
        say(f"Going on with {manifest.version}, as this result began. For {store.active(task)}, use another --out.")
    return Predictor(manifest).with_threshold(earlier.get("threshold")).with_threshold(choices.threshold)


def _remember(database: ScanDatabase, choices: Choices) -> None:
    stated = {"bout_gap_s": choices.bout_gap_s, "timezone": choices.timezone, "time_pattern": choices.time_pattern}
    database.put_settings(**{name: value for name, value in stated.items() if value is not None})
    if choices.timezone is not None:
        database.put_settings(clock_options_lost=False)


def _score_files(database: ScanDatabase, recordings: Sequence[Recording], job: Job, pool: Pool) -> None:
    """A failure may have been a passing one, so it is tried again."""
    stored = database.files()
    absent = {file.path for file in stored} - {recording.path for recording in recordings}
    database.put_absent(absent)
    database.commit()
    if gone := [file.path for file in stored if file.audio and file.path in absent]:
        cause = f"{len(gone)} files that were scored have gone, such as {gone[0]}, and are left out of the tables."
        say(printable(f"{cause} Their scores are kept, and count again when they are back."))
    done = {(file.path, file.stamp) for file in stored if file.audio}
    waiting = [recording for recording in recordings if (recording.path, recording.stamp) not in done]
    say(f"{len(recordings)} files, of which {len(waiting)} are new, changed or failed before.")

    def keep(recording: Recording, scores: FileScores, header: Header) -> None:
        if scores.audio is None:
            say(printable(f"{recording.path}: {scores.notices[0].message}"))
        database.put(recording.path, recording.stamp, scores)
        database.put_header(recording.path, header.model_dump_json())
        database.commit_now_and_then()

    for recording in waiting:
        if recording.refusal:
            keep(recording, FileScores([recording.refusal]), Header())
    tasks = {recording: partial(scan_file, job, recording.path) for recording in waiting if not recording.refusal}
    with Pace(tasks) as pace:
        for recording, (scores, header) in run_all(pool, tasks, (_DIED, Header())):
            keep(recording, scores, header)
            pace.add(recording, scores)


def _read_headers(database: ScanDatabase, pool: Pool) -> None:
    """Of files that were scored before headers were kept."""
    unread = [file.path for file in database.files() if file.header is None and not file.is_absent]
    tasks = {path: partial(header_of, path) for path in unread}
    for path, header in progress(run_all(pool, tasks, None), "Reading headers", len(tasks)):
        if header:
            database.put_header(path, header.model_dump_json())
            database.commit_now_and_then()


def _score_joins(database: ScanDatabase, grid: Grid, job: Job, pool: Pool) -> None:
    timeline = Timeline(database, grid)
    tasks = {
        (path, following): partial(scan_join, job, path, timeline.audio[path].duration_s, following)
        for path, following in sorted(timeline.next_files.items() - database.joined().items())
    }
    for (path, following), join in progress(run_all(pool, tasks, Join.failed(_DIED)), "Joining files", len(tasks)):
        database.put_join(path, following, join)
        database.commit_now_and_then()


def _print_totals(result: ScanResult) -> bool:
    survey = result.survey
    files = survey.files.values()
    counts = Counter(file.status for file in files)
    statuses = ", ".join(f"{counts[status]} {status}" for status in _STATUSES)
    print(f"{len(survey.events)} events in {len(files)} files ({statuses}). The tables are in {result.folder}.")
    for reason, count in Counter(
        file.clock_problem for file in files if file.clock_problem and file.analysed_s
    ).items():
        say(f"For each of {count} files, {reason}. They are left out of presence.csv.")
    if copies := sum(file.counted_s < file.analysed_s / 2 for file in files):
        say(f"{copies} files are mostly copies of others. The time that they share is counted once.")
    if sites := sorted({line.site for line in survey.lines if line.site}):
        cause = "Some files overlap in time with different audio, so they are probably of different sites."
        say(printable(f"{cause} They are not pooled: the tables keep {', '.join(sites)} apart in the column `site`."))
    for sentence in (*result.warnings(), *clockwork_warnings(survey, enumerate(result.verdicts().calls()))):
        say(printable(sentence))
    return counts["failed"] < len(files)
