"""What users stored with a release must open in every later one. Never make the files in released/ again."""

import shutil

import pytest

import earbone
from earbone_service.clock import NameClock
from earbone_service.scan.archive import Recording
from earbone_service.scan.export import View, export
from earbone_service.scan.ledger import open_ledger
from support import ROOT, noise, reviewing, run, table, window_scores

RELEASE = ROOT / "tests" / "released" / "0.1.0"
SHIPPED = ["20270104-e4b121e1"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "stored")


@pytest.mark.parametrize("version", SHIPPED)
def test_a_bundle_that_was_shipped_is_still_there_for_the_scans_that_name_it(version):
    assert earbone.load("orca", version).manifest.version == version


def test_a_bundle_gives_the_scores_that_it_gave(stored):
    scores = window_scores(earbone.load("tiny", models=stored / "models").predict(noise(6), 16_000, windows=True))
    assert scores == pytest.approx([0.348, 0.298, 0.498, 0.208], abs=0.02)


def test_a_scan_gives_the_tables_that_it_gave(stored, tmp_path):
    model = earbone.load("tiny", models=stored / "models").manifest.model
    with open_ledger(stored / "scan") as ledger:
        recordings = [Recording(path, 0, "") for path in ledger.paths()]
        export(ledger, recordings, model, View(ledger.settings["threshold"], 600, NameClock.of(None, None)), tmp_path)
    for name in ("events.csv", "files.csv", "bouts.csv", "presence.csv"):
        then, now = table(RELEASE / "scan" / name), table(tmp_path / name)
        assert then and all(old.items() <= new.items() for old, new in zip(then, now, strict=True))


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
