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
from node import Node
from support import FIRST_ORCA, ROOT, eventually, example, executable, noise, reviewing, run, table, window_scores

RELEASES = ROOT / "tests" / "released"
SHIPPED = [FIRST_ORCA, "20270105-196f684d"]

in_every_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
from_0_2 = pytest.mark.parametrize("release", [RELEASES / "0.2.0"], ids=["0.2.0"])


@pytest.fixture
def release():
    return RELEASES / "0.1.0"


@pytest.fixture
def stored(release, tmp_path):
    return shutil.copytree(release, tmp_path / "stored")


def assert_keeps_its_cells(then, now):
    then, now = table(then), table(now)
    assert then and all(old.items() <= new.items() for old, new in zip(then, now, strict=True))


@pytest.mark.parametrize("version", SHIPPED)
def test_a_bundle_that_was_shipped_is_still_there_for_the_scans_that_name_it(version):
    assert earbone.load("orca", version).manifest.version == version


def test_a_bundle_gives_the_scores_that_it_gave(stored):
    scores = window_scores(earbone.load("tiny", models=stored / "models").predict(noise(6), 16_000, windows=True))
    assert scores == pytest.approx([0.348, 0.298, 0.498, 0.208], abs=0.02)


@from_0_2
def test_a_bundle_of_many_classes_gives_the_scores_that_it_gave(stored):
    result = earbone.load("tiny", models=stored / "models").predict(example()[1], 16_000)
    assert result.probabilities == pytest.approx({"call": 0.646, "engine": 0.241, "knocks": 0.007}, abs=0.02)


@in_every_release
def test_a_scan_and_a_watched_site_give_the_tables_that_they_gave(release, stored):
    for database in list(stored.rglob("scan.sqlite")):
        tables = [database.with_name(name) for name in ("events.csv", "files.csv", "bouts.csv", "presence.csv")]
        for path in tables:
            path.unlink()
        for _ in ("migrates it", "finds it migrated"):
            write_tables(ScanResult.read(database.parent, stored / "models"))
        for path in tables:
            assert_keeps_its_cells(release / path.relative_to(stored), path)


@from_0_2
def test_watch_sends_the_alert_that_waited_and_plays_its_clip(stored):
    node = Node([], count=0)
    node.answer = lambda path, _: (404, b"") if path.endswith(".m3u8") else None
    with node.serving() as url:
        settings = f"out = 'heard'\nport = 0\ntask = 'tiny'\nwebhook = '{url}/hook'"
        (stored / "sites.toml").write_text(f"{settings}\n[sites.north]\nsource = '{url}/live.m3u8'")
        command = [executable("earbone"), "watch", stored / "sites.toml", f"--models={stored / 'models'}"]
        with subprocess.Popen(command) as process:
            try:
                eventually(lambda: node.posted("bout"))
            finally:
                process.terminate()
    assert [alert["id"] for alert in node.posted("bout")] == ["d41ad950-0445-434e-8e20-0e39b0e83bd5"]
    with reviewing(stored / "heard" / "north", f"--models={stored / 'models'}") as client:
        first, _ = client.get("/api/queue?order=score").json()["queue"]
        assert client.get(f"/api/items/{first}").json()["flac"]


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
    assert (before[0], contents(path)[0]) == (1, 3)


def test_a_newer_format_is_refused_and_left_as_it_is(stored):
    path = stored / "scan" / "scan.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in run("earbone", "review", stored / "scan", status=1).stderr
    assert contents(path)[0] == 99


@in_every_release
def test_a_review_keeps_its_labels_and_they_still_adapt_the_bundle(release, stored):
    review, models = stored / "scan" / "review", f"--models={stored / 'models'}"
    for name in ("labels.csv", "unsure.csv"):
        (review / name).unlink()
    with reviewing(stored / "scan", models) as client:
        assert client.get("/api/queue?order=score").json()["verdicts"] == {"yes": 1, "no": 1, "unsure": 1}
    for name in ("labels.csv", "unsure.csv"):
        assert_keeps_its_cells(release / "scan" / "review" / name, review / name)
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
