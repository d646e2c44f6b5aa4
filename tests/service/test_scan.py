import csv
import os
import resource
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from earbone.scans.database import read_scan, write_scan
from earbone_service.archive.listing import list_recordings
from earbone_service.scan.pools import Processes, run_all
from support import (
    EXAMPLE,
    RATE,
    eventually,
    example,
    executable,
    free_port,
    hls_segments,
    noise,
    playlist,
    reviewing,
    run,
    sea,
    table,
    window_scores,
    written,
)


def scan(source, out, *options, status=0, **settings):
    return run("earbone", "scan", "orca", source, "--out", out, *options, status=status, **settings)


@pytest.fixture
def archive(tmp_path):
    folder = tmp_path / "archive"
    (folder / "may").mkdir(parents=True)
    shutil.copy(EXAMPLE, folder / "may" / "A.20240501T055950Z.flac")
    shutil.copy(EXAMPLE, folder / "may" / "A.20240501T060500Z.FLAC")
    (folder / "A.20240501T090000Z.wav").write_bytes(written(np.r_[noise(10), np.zeros(10 * RATE)]))
    (folder / "undated.wav").write_bytes(written(example()[1]))
    for name in ("bad.wav", "._undated.wav", "notes.txt"):
        (folder / name).write_text("no audio")
    return folder


@pytest.fixture
def many(tmp_path):
    """80 files of 2 minutes, with 8 events each."""
    (tmp_path / "one.wav").write_bytes(written(np.tile(example()[1], 8)))
    (tmp_path / "many").mkdir()
    for index in range(80):
        os.link(tmp_path / "one.wav", tmp_path / "many" / f"{index:02}.wav")
    return tmp_path / "many"


def assert_all_there_once(out):
    assert [(Path(row["file"]).name, row["status"]) for row in table(out / "files.csv")] == [
        (f"{i:02}.wav", "ok") for i in range(80)
    ]
    assert len(table(out / "events.csv")) == 80 * 8


def test_a_scan_gives_every_table(archive, tmp_path, orca):
    out, expected = tmp_path / "out", orca.predict(EXAMPLE, windows=True)
    assert "3 events in 5 files (3 ok, 1 partial, 1 failed)" in scan(archive, out).stdout
    files = {Path(row["file"]).name: row for row in table(out / "files.csv")}
    assert (files["A.20240501T090000Z.wav"]["status"], files["A.20240501T090000Z.wav"]["analysed_s"]) == (
        "partial",
        "10.0",
    )
    assert files["bad.wav"]["status"] == "failed" and "not audio" in files["bad.wav"]["notes"]

    (event,), first = expected.events, table(out / "events.csv")[0]
    assert first.items() >= {key: str(value) for key, value in event.model_dump().items()}.items()
    assert first["start_utc"] == f"2024-05-01T05:59:{50 + event.start_s:06.3f}Z"
    assert [(row["events"], bool(row["start_utc"])) for row in table(out / "bouts.csv")] == [("2", True), ("1", False)]
    assert [(row["hour_utc"][11:13], row["analysed_s"], row["events"]) for row in table(out / "presence.csv")] == [
        *(("05", "10.0", "1"), ("06", "20.0", "1"), ("07", "0", ""), ("08", "0", ""), ("09", "10.0", "0"))
    ]
    assert len((out / "events.selections.txt").read_text().splitlines()) == 4
    assert Image.open(out / "presence.png").size[0] > 500

    with read_scan(out) as database:
        scores = database.get(first["file"])
    np.testing.assert_allclose(scores.windows["score"][:, 0], window_scores(expected), atol=1e-6)
    back_end, fusion = orca.manifest.model.subsystems["logmel-resnet-svm"].back_end, orca.manifest.model.fusion
    odds = fusion.calibrations["logmel-resnet-svm"](back_end(scores.embeddings.astype(np.float32)))
    assert 1 / (1 + np.exp(-odds.max())) == pytest.approx(expected.subsystems["logmel-resnet-svm"].score, abs=1e-3)


def test_only_new_and_changed_files_are_scored_again(archive, tmp_path):
    out = tmp_path / "out"
    (archive / "bad.wav").unlink()
    scan(archive, out)
    assert "of which 0 are new" in scan(archive, out, "--threshold=0").stderr
    assert len(table(out / "events.csv")) == 4
    shutil.copy(EXAMPLE, archive / "new.flac")
    (archive / "undated.wav").write_bytes(written(noise(5)))
    (archive / "may" / "A.20240501T060500Z.FLAC").unlink()
    said = scan(archive, out, "--threshold=0.7").stderr
    assert "of which 2 are new" in said and "1 files that were scored have gone" in said
    assert [Path(row["file"]).name for row in table(out / "events.csv")] == ["A.20240501T055950Z.flac", "new.flac"]


def test_a_table_that_was_edited_is_kept_when_it_is_written_anew(tmp_path):
    scan(EXAMPLE, tmp_path)
    selections = tmp_path / "events.selections.txt"
    original = selections.read_text()
    selections.write_text(original.replace("\torca\t", "\tS19\t"))
    assert "had been edited" in scan(EXAMPLE, tmp_path).stderr
    assert selections.read_text() == original
    scan(EXAMPLE, tmp_path, "--threshold=0")
    (kept,) = tmp_path.glob("edited-*")
    assert "\tS19\t" in kept.read_text()


def test_results_are_never_mixed_or_overwritten(archive, tmp_path, store, add_version):
    add_version("v2")
    scan(archive / "*" / "*.flac", tmp_path / "out")
    assert len(table(tmp_path / "out" / "files.csv")) == 1
    assert "cannot be mixed" in scan(archive, tmp_path / "out", status=1).stderr
    assert (
        "version"
        in scan(archive / "*" / "*.flac", tmp_path / "out", "--version=v2", "--models", store.root, status=1).stderr
    )
    with write_scan(tmp_path / "out"):
        assert "another scan" in scan(archive / "*" / "*.flac", tmp_path / "out", status=1).stderr
    (tmp_path / "events.csv").write_text("mine")
    assert "would be replaced" in scan(archive, tmp_path, status=1).stderr


def test_listing_follows_links_once_and_passes_over_hidden_folders(tmp_path):
    folder = tmp_path / ".data" / "site [1]"
    for name in ("a.wav", ".trash/b.wav", "sub/c.wav"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "sub" / "loop").symlink_to(folder)
    for source in (folder, tmp_path / ".data" / "**"):
        names = [Path(recording.path).name for recording in list_recordings(str(source))]
        assert names == ["a.wav", "c.wav"]


def test_a_killed_scan_resumes(many, tmp_path):
    out = tmp_path / "out"
    command = [executable("earbone"), "scan", "orca", many, "--out", out, "--workers=1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        eventually(lambda: (out / "scan.sqlite").exists() and (out / "scan.sqlite").stat().st_size > 80_000)
        process.kill()
    left = int(scan(many, out).stderr.split("of which ")[1].split()[0])
    assert left < 80
    assert_all_there_once(out)


def test_a_task_that_kills_its_worker_is_recorded_and_the_rest_are_done():
    tasks = {number: partial(os._exit, 1) if number == 1 else partial(abs, -number) for number in range(12)}
    with closing(Processes(2)) as pool:
        assert dict(run_all(pool, tasks, "died")) == {number: number for number in range(12)} | {1: "died"}


@contextmanager
def background(*command, port=None):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: port is None or listens())
            yield process
        finally:
            process.kill()


def test_a_dask_cluster_that_loses_a_worker(many, tmp_path):
    port, out = free_port(), tmp_path / "out"
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
    )
    with ExitStack() as stack:
        stack.enter_context(background(executable("dask"), "scheduler", f"--port={port}", *local, port=port))
        worker = [
            executable("dask"),
            "worker",
            address,
            "--nthreads=1",
            "--no-nanny",
            f"--local-directory={tmp_path}",
            *local,
        ]
        doomed, _ = (stack.enter_context(background(*worker)) for _ in range(2))
        process = stack.enter_context(
            background(executable("earbone"), "scan", "orca", many, "--out", out, "--scheduler", address)
        )
        eventually(lambda: (out / "scan.sqlite").exists() and (out / "scan.sqlite").stat().st_size > 80_000)
        doomed.kill()
        assert process.wait(120) == 0
    assert_all_there_once(out)


def test_an_s3_bucket(archive, tmp_path):
    import s3fs

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    secrets = {
        "AWS_ACCESS_KEY_ID": "a",
        "AWS_SECRET_ACCESS_KEY": "b",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    environment = os.environ | secrets | {"AWS_ENDPOINT_URL": url}
    with background(executable("moto_server"), "-H", "127.0.0.1", "-p", str(port), port=port):
        bucket = s3fs.S3FileSystem(key="a", secret="b", endpoint_url=url, client_kwargs={"region_name": "us-west-2"})
        bucket.mkdir("hydrophones")
        bucket.put(str(archive), "hydrophones/site", recursive=True)
        scan("s3://hydrophones/site", tmp_path / "remote", env=environment)
        assert "of which 1 are new" in scan("s3://hydrophones/site/", tmp_path / "remote", env=environment).stderr
        segments = hls_segments(sea(30, [9.4]), 10)
        for name, _, content in [*segments[:2], ("live.m3u8", 0, playlist(segments).encode())]:
            bucket.pipe(f"hydrophones/node/hls/1714545000/{name}", content)
        assert (
            "1 events in 1 files (0 ok, 1 partial"
            in scan("s3://hydrophones/node", tmp_path / "node", env=environment).stdout
        )
        assert "in 2 files" in scan("s3://hydrophones/site/m*", tmp_path / "globbed", env=environment).stdout
    scan(archive, tmp_path / "local")
    for name in ("events.csv", "files.csv"):
        assert (tmp_path / "remote" / name).read_text().replace("s3://hydrophones/site", str(archive)) == (
            tmp_path / "local" / name
        ).read_text()


def test_a_rerun_keeps_its_settings_and_its_version(tmp_path, store, add_version):
    (site := tmp_path / "site").mkdir()
    shutil.copy(EXAMPLE, site / "0630_01.05.2024.flac")
    out, models = tmp_path / "out", f"--models={store.root}"
    scan(site, out, "--timezone=UTC-7", "--time-pattern=%H%M_%d.%m.%Y", "--threshold=0", models)
    before = table(out / "events.csv")
    add_version("v2")
    store.use("orca", "v2")
    assert "Going on with" in scan(site, out, models).stderr
    assert table(out / "events.csv") == before and before[0]["start_utc"] == "2024-05-01T13:30:00.000Z"
    scan(site, out, "--threshold=1", models)
    assert [(row["hour_utc"][:13], row["events"]) for row in table(out / "presence.csv")] == [("2024-05-01T13", "0")]


def test_a_moved_archive_keeps_its_scores_and_labels_and_another_sites_does_not(tmp_path):
    for site, samples in zip(("north", "south"), example()[::-1], strict=True):
        (tmp_path / site).mkdir()
        (tmp_path / site / "20240501_063000.wav").write_bytes(written(samples / 30))
    out = tmp_path / "out"
    scan(tmp_path / "north", out)
    with reviewing(out) as client:
        client.post("/api/items/0", json={"verdict": "yes", "tag": ""}).raise_for_status()
    assert "cannot be mixed" in scan(tmp_path / "south", out, status=1).stderr
    moved = shutil.copytree(tmp_path / "north", tmp_path / "disk" / "2", copy_function=shutil.copy)
    assert "of which 0 are new" in scan(moved, out).stderr
    assert [(Path(row["file"]).parent, row["verdict"]) for row in table(out / "events.csv")] == [(moved, "confirmed")]


def test_odd_things_in_an_archive_are_named_and_stop_nothing(tmp_path, monkeypatch):
    for name in ("a\rb.flac", "done.flac", "result/review/audio/heard.flac", "closed/c.flac"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(EXAMPLE, tmp_path / name)
    for name in ("done.sud", "left.sud", "result/review/review.sqlite"):
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe.wav")
    os.symlink("nowhere", os.fsencode(tmp_path) + b"/\xff.wav")
    scan(".", "result", cwd=tmp_path)
    with open(tmp_path / "result/files.csv", errors="replace", newline="") as file:
        rows = {Path(row["file"]).name: row["status"] for row in csv.DictReader(file)}
    failed = dict.fromkeys(["left.sud", "pipe.wav", "\ufffd.wav"], "failed")
    assert rows == dict.fromkeys(["a\rb.flac", "done.flac", "c.flac"], "ok") | failed

    listed = os.scandir  # no folder is closed to root, so its error is made here
    monkeypatch.setattr(os, "scandir", lambda path: listed(path / "c.flac" if path.name == "closed" else path))
    refused = {Path(one.path).name: one.refusal for one in list_recordings(str(tmp_path))}
    assert "Cannot look into it" in refused["closed"].message and refused["done.flac"] is None


def test_what_is_not_named_as_audio_is_counted_and_can_be_asked_for(tmp_path, capsys):
    for name in ("a.3gp", "b.MOV", "c.mov", "d.zip", "notes.txt", ".e.mov"):
        (tmp_path / name).touch()
    assert [Path(one.path).name for one in list_recordings(str(tmp_path))] == ["a.3gp"]
    assert "3 files that are not named as audio: .mov (2), .zip (1)." in capsys.readouterr().err
    assert [Path(one.path).name for one in list_recordings(f"{tmp_path}/*.mov")] == ["c.mov"]


def test_another_sites_audio_does_not_stand_for_a_file_that_was_not_converted(tmp_path):
    unconverted = ["north/0001.dsg", "north/20240501_0600.w4v"]
    converted = ["south/20240501_0600.w4v", "sud/67.240501060000.sud"]
    for name in (*unconverted, *converted, "south/0001.wav", "south/20240501_0600.wav", "wav/67.240501060000.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    refused = [one.path for one in list_recordings(str(tmp_path)) if one.refusal]
    assert refused == [str(tmp_path / name) for name in unconverted]


def test_a_scan_that_scores_nothing_or_cannot_write_fails_with_its_cause(tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    assert "0 ok, 0 partial, 1 failed" in scan(tmp_path / "bad.wav", tmp_path / "a", status=1).stdout
    scan(EXAMPLE, tmp_path / "b")
    before = (tmp_path / "b" / "events.csv").read_text()
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))
    assert "Error: " in scan(EXAMPLE, tmp_path / "b", "--threshold=0", status=1, preexec_fn=no_room).stderr
    assert (tmp_path / "b" / "events.csv").read_text() == before
