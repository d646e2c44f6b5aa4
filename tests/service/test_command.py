import csv
import io
import json
import shutil
import subprocess
from importlib.metadata import version

import pytest

from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.rows import CorpusSource
from support import EXAMPLE, executable, json_lines, noise, run, written


def test_a_refused_file_does_not_stop_the_others(tmp_path):
    (tmp_path / "bad.wav").write_text("text")
    files = [EXAMPLE, tmp_path / "bad.wav", tmp_path / "absent.wav", EXAMPLE]
    lines = json_lines(run("earbone", "predict", "orca", *files, "--format", "json", status=1, cwd=tmp_path).stdout)
    assert [line["file"] for line in lines] == list(map(str, files))
    assert [line.get("label") or line["error"]["code"] for line in lines] == [
        *("orca", "unsupported_format", "unreadable_file", "orca")
    ]


def test_the_table_shows_subsystems_channels_and_events():
    table = run("earbone", "predict", "orca", EXAMPLE).stdout
    assert all(text in table for text in ("synthetic-orca.flac: orca", "mfcc-fisher-svm", "event", "channel 2"))


def test_audio_can_come_through_a_pipe(orca):
    command = [executable("earbone"), "predict", "orca", "-", "--format=json"]
    assert (
        json.loads(subprocess.check_output(command, input=EXAMPLE.read_bytes()))["score"] == orca.predict(EXAMPLE).score
    )


@pytest.mark.parametrize(("form", "table"), [("raven", "all.txt"), ("audacity", "=a.txt"), ("csv", "all.csv")])
def test_exports_read_back_as_the_same_events(orca, tmp_path, form, table):
    (tmp_path / "quiet.wav").write_bytes(written(noise(7)))
    for name in ("=a.flac", "späck, b.flac"):
        shutil.copy(EXAMPLE, tmp_path / name)
    files = ["=a.flac"] if form == "audacity" else ["=a.flac", "quiet.wav", "späck, b.flac"]
    text = run("earbone", "predict", "orca", *files, "--format", form, cwd=tmp_path).stdout
    (tmp_path / table).write_text(text)
    listing, (event,) = read_listing(CorpusSource(tmp_path / table)), orca.predict(EXAMPLE).events
    assert not listing.problems
    assert [(row.path.name, row.start_s, row.end_s, row.label) for row in listing.rows if not row.is_gap] == [
        (name, event.start_s, event.end_s, "orca") for name in files[::2]
    ]
    if form == "raven":
        first, second = csv.DictReader(io.StringIO(text), delimiter="\t")
        assert (first["Begin Path"], float(second["Begin Time (s)"])) == ("./=a.flac", 15 + 7 + event.start_s)


def test_models_can_be_listed_shown_verified_and_chosen(orca, store, add_version):
    def models(*arguments, status=0):
        return run("earbone", "models", *arguments, "--models", store.root, status=status).stdout

    path = add_version("v2")
    assert f"* orca  {orca.manifest.version}" in models("list")
    assert "What not to trust it for" in models("show", "orca")
    models("use", "orca", "v2")
    assert "* orca  v2" in run("earbone", "models", "--models", store.root, "list").stdout
    assert "FAILED" not in models("verify")
    next(path.glob("*.npy")).unlink()
    assert "FAILED  orca  v2" in models("verify", status=1)


@pytest.mark.parametrize("program", ["earbone", "earbone-train"])
def test_each_program_says_its_release(program):
    assert run(program, "--version").stdout == f"earbone {version('earbone')}\n"


def test_refusals_are_one_message():
    assert "earbone-train fit cold" in run("earbone", "predict", "cold", EXAMPLE, status=1).stderr
    assert "one file" in run("earbone", "predict", "orca", EXAMPLE, EXAMPLE, "--format=audacity", status=1).stderr
    assert "EARBONE_WORKERS" in run("earbone", "serve", status=1, env={"EARBONE_WORKERS": "0"}).stderr


def test_the_shipped_bundle_does_not_stand_in_unnoticed_for_one_that_was_meant(tmp_path, add_version):
    bundle = add_version("adapted")
    for folder in (bundle, bundle.parent):
        assert "no models folder" in run("earbone", "predict", "orca", EXAMPLE, "--models", folder, status=1).stderr
    said = run("earbone", "predict", "orca", EXAMPLE, "--models", tmp_path / "modles").stderr
    assert "so the shipped bundle answers" in said
