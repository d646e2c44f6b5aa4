"""What users stored with a release must open in every later one. Never make the files in released/ again."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import earbone
from earbone.scans.database import read_scan
from earbone.sqlite import open_database
from earbone_service.results.export import write_tables
from earbone_service.results.scan_result import ScanResult
from support import FIRST_ORCA, ROOT, noise, reviewing, run, table, window_scores

RELEASE = ROOT / "tests" / "released" / "0.1.0"
SHIPPED = [FIRST_ORCA]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "stored")


@pytest.mark.parametrize("version", SHIPPED)
def test_a_bundle_that_was_shipped_is_still_there_for_the_scans_that_name_it(version):
    assert earbone.load("orca", version).manifest.version == version


def test_a_bundle_gives_the_scores_that_it_gave(stored):
    scores = window_scores(earbone.load("tiny", models=stored / "models").predict(noise(6), 16_000, windows=True))
    assert scores == pytest.approx([0.348, 0.298, 0.498, 0.208], abs=0.02)


def test_a_scan_gives_the_tables_that_it_gave(stored):
    for _ in ("migrates it", "finds it migrated"):
        write_tables(ScanResult.read(stored / "scan", stored / "models"))
    for name in ("events.csv", "files.csv", "bouts.csv", "presence.csv"):
        then, now = table(RELEASE / "scan" / name), table(stored / "scan" / name)
        assert then and all(old.items() <= new.items() for old, new in zip(then, now, strict=True))


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0], list(database.iterdump())


def test_a_migration_that_fails_or_is_killed_leaves_the_old_file_whole(stored):
    path = stored / "scan" / "scan.sqlite"
    before = contents(path)
    harm = ["ALTER TABLE files ADD COLUMN x", "UPDATE files SET windows = zeroblob(500000)"]
    with pytest.raises(sqlite3.OperationalError):
        open_database(path, "scan", [[], harm, ["NOT SQL"]])
    assert contents(path) == before

    script = f"""
import os, pathlib
from earbone.sqlite import open_database
def statements():
    yield from {harm!r}
    os.kill(os.getpid(), 9)
open_database(pathlib.Path({str(path)!r}), "scan", [[], statements()])
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert contents(path) == before
    with read_scan(stored / "scan") as scan:
        assert all(scan.get(file.path).classes == 1 for file in scan.files())
    assert (before[0], contents(path)[0]) == (1, 2)


def test_a_newer_format_is_refused_and_left_as_it_is(stored):
    path = stored / "scan" / "scan.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in run("earbone", "review", stored / "scan", status=1).stderr
    assert contents(path)[0] == 99


def test_a_review_keeps_its_labels_and_they_still_adapt_the_bundle(stored):
    review, models = stored / "scan" / "review", f"--models={stored / 'models'}"
    for name in ("labels.csv", "unsure.csv"):
        (review / name).unlink()
    with reviewing(stored / "scan", models) as client:
        assert client.get("/api/queue?order=score").json()["verdicts"] == {"yes": 1, "no": 1, "unsure": 1}
    for name in ("labels.csv", "unsure.csv"):
        then, now = table(RELEASE / "scan" / "review" / name), table(review / name)
        assert then and all(old.items() <= new.items() for old, new in zip(then, now, strict=True))
    assert "on 2 labelled clips" in run("earbone-train", "adapt", "tiny", f"--data={review}", models).stdout


def test_a_scan_keeps_the_times_of_a_zone_that_it_did_not_store(stored):
    """The fixture's names state their zone, so here they are as if --timezone had given it."""
    before = [row["start_utc"] for row in table(stored / "scan" / "events.csv")]
    with closing(sqlite3.connect(stored / "scan" / "scan.sqlite")) as database, database:
        database.execute("UPDATE files SET path = CAST(replace(path, 'Z.', '.') AS BLOB)")
    files = stored / "scan" / "files.csv"
    files.write_text(re.sub(r"(T\d{6})Z\.", r"\1.", files.read_text()))
    write_tables(ScanResult.read(stored / "scan", stored / "models"))
    events = table(stored / "scan" / "events.csv")
    assert any(before) and [row["start_utc"] for row in events] == before and "Z." not in events[0]["file"]
