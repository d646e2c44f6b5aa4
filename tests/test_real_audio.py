"""The shipped bundle and the default recipes on real recordings. Skipped without EARBONE_TEST_DATA."""

import json

import pytest

from support import run


def test_the_shipped_bundle_gives_the_figures_on_its_card(orca, real_data):
    found = json.loads(run("earbone-train", "evaluate", "orca", "--data", real_data / "orca", "--json").stdout)
    auc = found["fused"]["auc"]["value"]
    assert auc == pytest.approx(orca.manifest.metrics["devel"].fused["auc"].value, abs=0.003)
    assert auc >= 0.94
    assert auc >= max(figures["auc"]["value"] for figures in found["subsystems"].values()) - 0.01


def test_a_real_array_gets_a_score_for_each_hydrophone(orca, real_data):
    result = orca.predict(next((real_data / "arrays").glob("six_hydrophones*")))
    assert len({channel.score for channel in result.channels}) == 6
    assert result.audio.analysed_s == result.audio.duration_s


def test_quick_tells_everyday_sounds_apart(real_data, tmp_path):
    options = ["--data", real_data / "everyday", "--folds=4", "--json", "--report", tmp_path / "report.html"]
    assert json.loads(run("earbone-train", "crossval", "quick", *options).stdout)["fused"]["uar"]["value"] > 0.6
