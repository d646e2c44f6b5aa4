"""The shipped bundle and the default recipes on real recordings. Skipped without EARBONE_TEST_DATA."""

import json

from support import run


def test_the_shipped_bundle_knows_devel_and_says_that_it_has_heard_it(orca, real_data):
    found = json.loads(run("earbone-train", "evaluate", "orca", "--data", real_data / "orca", "--json").stdout)
    assert "optimistic" in found["description"]
    assert found["fused"]["auc"]["value"] > orca.manifest.metrics["folds"].fused["auc"].value


def test_the_shipped_bundle_seldom_flags_speech_that_it_has_not_heard(orca, real_data):
    flagged = [bool(orca.predict(path).events) for path in (real_data / "emodb" / "audio").iterdir()]
    assert sum(flagged) <= 0.05 * len(flagged)


def test_a_real_array_gets_a_score_for_each_hydrophone(orca, real_data):
    result = orca.predict(next((real_data / "arrays").glob("six_hydrophones*")))
    assert len({channel.score for channel in result.channels}) == 6
    assert result.audio.analysed_s == result.audio.duration_s


def test_quick_tells_everyday_sounds_apart(real_data, tmp_path):
    options = ["--data", real_data / "everyday", "--folds=4", "--json", "--report", tmp_path / "report.html"]
    assert json.loads(run("earbone-train", "crossval", "quick", *options).stdout)["fused"]["uar"]["value"] > 0.6
