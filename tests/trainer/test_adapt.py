"""From a scan to a promoted version, as the walk-through has it."""

import re
import subprocess
import sys

import numpy as np
import pytest

import earbone
from earbone.target import MultiClass, Value
from earbone_trainer.adapting.budget import Budget, Rate, rates_within
from earbone_trainer.adapting.embedded import embed_clips
from earbone_trainer.adapting.refit import refit_fusion
from earbone_trainer.cache import Cache
from earbone_trainer.commands.adapt import adapt
from earbone_trainer.corpus.loading import clips_for
from earbone_trainer.corpus.rows import CorpusSource, Row
from support import EXAMPLE, FIRST_ORCA, RATE, example, noise, reviewing, run, squeaky, table, window_scores, written

WITHOUT_TRAINING_LIBRARIES = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in ("torch", "librosa", "onnx", "timm", "lightgbm", "transformers"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
from earbone_trainer.cli import app
app()
"""


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache", 2**30)


def test_scan_review_adapt_compare_promote_and_roll_back(tmp_path, store):
    site, result, models, shipped = tmp_path / "site", tmp_path / "result", f"--models={store.root}", FIRST_ORCA
    store.use("orca", shipped)
    site.mkdir()
    for seed in range(4):
        (site / f"{seed}.wav").write_bytes(written(squeaky(10, seed)))
    (tmp_path / "background.wav").write_bytes(written(noise(120)))
    run("earbone", "scan", "orca", site, "--out", result, models)
    with reviewing(result) as client:
        while waiting := client.get("/api/queue?order=likeness&like=0").json()["queue"]:
            client.post(f"/api/items/{waiting[0]}", json={"verdict": "no", "tag": "squeak"}).raise_for_status()
    assert len(table(result / "review" / "labels.csv")) == len(table(result / "events.csv")) >= 15

    options = ["adapt", "orca", f"--data={result / 'review'}", f"--background={tmp_path / 'background.wav'}", models]
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_TRAINING_LIBRARIES, *options], text=True)
    version = re.search(r"models use orca (\S+)", printed)[1]
    child = store.load("orca", version)
    flagged = {name: figures.fused["false_positive_rate"].value for name, figures in child.metrics.items()}
    assert child.parent == shipped
    assert flagged["kept_out"] <= 0.2 < 0.95 <= flagged["parent"]
    for text in (printed, (store.root / "orca" / f"{version}.html").read_text()):
        assert f"Its parent, {shipped}" in text
        assert "More background" in text
        assert "optimistic" not in text

    def events(*audio):
        return len(earbone.load("orca", models=store.root).predict(*audio).events)

    later = squeaky(30, seed=9)
    before = events(later, RATE)
    run("earbone", "models", "use", "orca", version, models)
    assert events(later, RATE) <= 0.2 * before
    assert events(EXAMPLE) == 1
    assert "optimistic" in run("earbone-train", *options).stdout  # the same labels again, on the new version
    run("earbone", "models", "use", "orca", shipped, models)
    assert events(later, RATE) == before > 10


def adapted_on(store, cache, version, folder, **by_label):
    """Each label's audio is cut into clips of 10 s. Gives the new version."""
    for label, audio in by_label.items():
        (folder / label).mkdir(parents=True)
        for number, clip in enumerate(audio.reshape(-1, 10 * RATE)):
            (folder / label / f"{number}.wav").write_bytes(written(clip))
    before = set(store.versions("orca"))
    adapt(store, "orca", version, None, CorpusSource(folder), [], None, cache)
    [new] = set(store.versions("orca")) - before
    return earbone.load("orca", new, models=store.root)


def test_false_alarms_are_silenced_without_moving_the_scores_of_faint_calls(tmp_path, store, cache):
    parent, squeaks = earbone.load("orca", FIRST_ORCA), squeaky(12, seed=0)
    child = adapted_on(store, cache, FIRST_ORCA, tmp_path / "labels", noise=squeaks)
    assert not child.predict(squeaks, RATE).events

    call = example()[1]
    fainter = [call + gain * call[:RATE].std() * 100 * noise(len(call) / RATE) for gain in np.geomspace(1, 12, 16)]
    before = np.array([parent.predict(audio, RATE).score for audio in fainter])
    after = np.array([child.predict(audio, RATE).score for audio in fainter])
    doubtful = (before > 0.5) & (before < 0.9)
    assert doubtful.sum() >= 2 and before.max() > 0.9
    assert after[doubtful] == pytest.approx(before[doubtful], abs=1e-3)


def test_adapting_again_keeps_what_was_learned_unless_a_new_label_says_otherwise(tmp_path, store, cache):
    squeaks = squeaky(6, seed=0)
    child = adapted_on(store, cache, FIRST_ORCA, tmp_path / "first", noise=squeaks)
    version = child.manifest.version
    assert not adapted_on(store, cache, version, tmp_path / "quiet", noise=noise(20)).predict(squeaks, RATE).events

    corrected = adapted_on(store, cache, version, tmp_path / "corrected", orca=squeaks[: 10 * RATE])
    assert len(corrected.predict(squeaks[: 10 * RATE], RATE).events) == 1


def test_a_stretch_of_a_file_is_heard_as_the_scorer_heard_it(tmp_path, orca, cache):
    (path := tmp_path / "a.wav").write_bytes(written(squeaky(4, seed=1)))
    model, rows = orca.manifest.model, [Row("row", path, "noise", start_s=23, end_s=29)]
    [embedded] = embed_clips(model, clips_for(model, rows, cache, []))
    expected = window_scores(orca.predict(path, windows=True))[23:27]
    assert model.target.scores(embedded.fused(model))[:, 0] == pytest.approx(expected, abs=1e-4)


def test_the_threshold_keeps_to_the_budget(tmp_path):
    orca = earbone.load("orca", FIRST_ORCA)
    (path := tmp_path / "a.wav").write_bytes(written(squeaky(18, seed=1)))
    rate = rates_within(orca, Budget.of(tmp_path, 100))["orca"]
    assert len(orca.predict(path, threshold=rate.threshold).events) == rate.events <= 5
    assert len(orca.predict(path, threshold=rate.threshold - 0.01).events) > 5
    path.write_bytes(written(noise(60)))
    assert rates_within(orca, Budget.of(path, 1))["orca"].threshold == orca.manifest.model.target.threshold
    assert rates_within(orca, Budget.of(path, 1000))["orca"].threshold == 0.5
    assert Rate(0.8, events=10, hours=2).interval == pytest.approx((4.795 / 2, 18.39 / 2), abs=0.01)  # Garwood's table


def test_fusion_moves_to_the_subsystem_that_is_right_at_the_site(orca):
    model, targets = orca.manifest.model, np.tile([0.0, 1.0], 30)[:, None]
    outputs = np.stack([targets * 0, targets * 0 + 2, 10 * targets - 5], axis=1)
    assert list(refit_fusion(model, outputs, targets).fusion.weights.values())[1] > 0.1
    assert refit_fusion(model, outputs[::2], targets[::2]) is model


def test_a_scale_is_adapted_and_test_rows_have_no_say(tmp_path, store, cache, add_version):
    add_version("1", task="level", scope="clip", target=Value(lowest=-9, highest=9))
    for seed in range(12):
        (tmp_path / f"{seed}.wav").write_bytes(written(noise(3, seed=seed)))
    for last in (-9, 9):
        rows = [*(f"{seed}.wav,3,train" for seed in range(10)), "10.wav,3,devel", f"11.wav,{last},test"]
        (tmp_path / "labels.csv").write_text("\n".join(["file,label,split", *rows]))
        adapt(store, "level", "1", None, CorpusSource(tmp_path), [], None, cache)
    scores = [
        earbone.load("level", v, models=store.root).predict(tmp_path / "10.wav").score for v in store.versions("level")
    ]
    assert abs(scores[1] - 3) < 0.75 * abs(scores[0] - 3)
    assert scores[1] == scores[2]


def test_what_cannot_be_adapted_is_refused(tmp_path, store, cache, orca, monkeypatch):
    model = orca.manifest.model.model_copy(update={"target": MultiClass(labels=("a", "b", "c"))})
    for change, cause in (({"model": model}, "more than two classes"), ({"samples": {}}, "no linear SVM")):
        monkeypatch.setattr(store, "load", lambda *_, change=change: orca.manifest.model_copy(update=change))
        with pytest.raises(earbone.EarboneError, match=cause):
            adapt(store, "orca", None, None, CorpusSource(tmp_path), [], None, cache)
