"""Small models go through real training, and are then served."""

import csv
import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
import soundfile
import torch
import transformers

import earbone
import earbone_trainer
from earbone.bundle.store import Store
from earbone.errors import DataError
from earbone.target import TwoClasses
from earbone_trainer.cache import Cache
from earbone_trainer.errors import RecipeError
from earbone_trainer.fitting import encoders
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.networks import trunk
from earbone_trainer.recipes.loading import built_in_recipes, load_recipe
from support import EXAMPLE, RATE, codes, executable, noise, run, server

SMALL_ORCA = [
    "encoders.resnet.schedule={epochs=6, batch_size=8, learning_rate=0.001}",
    "augmentation={mix_positive_negative=0.3, extend=1, bury=0.2, denoise=0.1, equalise=1, reverberate=0.2, narrow_band=0.2, machinery=0.5, add_nuisance=0.1, background_negatives=0.1, nuisance_negatives=0.2}",
    "tuning.folds=2",
]
TWO_STEPS = "schedule={epochs=0.01, batch_size=2}"


@pytest.fixture
def fit(store):
    def train(recipe, data, *settings, only=(), task="mine"):
        places = {"models": store.root, "cache": store.root.with_name("cache")}
        stored = earbone_trainer.fit(recipe, data, task=task, settings=settings, only=only, **places)
        return earbone.load(task, stored.version, models=store.root)

    return train


def rows_of(corpus):
    with (corpus / "labels.csv").open() as file:
        return [row | {"file": str(corpus / row["file"])} for row in csv.DictReader(file)]


def table_of(rows, path):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def few(corpus):
    """Two clips of each of four groups."""
    return [row for index, row in enumerate(rows_of(corpus)) if index % 6 < 2 and index < 24]


def served(store, task, path):
    with server(store.root) as client, open(path, "rb") as file:
        return client.post(f"/predict/{task}", files={"file": file}).raise_for_status().json()


def test_from_example_data_to_a_served_result_by_the_commands(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"EARBONE_MODELS": "models"}}
    run("earbone-train", "example-data", "cold", "data", **options)
    assert "not empty" in run("earbone-train", "example-data", "cold", "data", status=1, **options).stderr
    assert (
        "now the active bundle" in run("earbone-train", "fit", "quick", "--task=cold", "--data=data", **options).stdout
    )
    figures = json.loads(run("earbone-train", "evaluate", "cold", "--data=data", "--json", **options).stdout)
    assert figures["clips"] == 12 and figures["fused"]["auc"]["value"] > 0.9
    beside = run("earbone-train", "fit", "quick", "--task=orca", "--data=data", **options)
    assert "To serve it: earbone models use orca 20" in beside.stdout
    result = served(Store(tmp_path / "models"), "cold", tmp_path / "data/audio/synthetic_0_1.wav")
    assert (result["label"], result["events"]) == ("cold", [])
    assert [notice["code"] for notice in result["notices"]] == ["synthetic_training_data"]


def test_the_orca_recipe_learns_and_a_new_back_end_trains_no_network(fit, corpora, store, orca, monkeypatch):
    predictor = fit("orca", corpora / "orca", *SMALL_ORCA, task="orca")
    manifest = predictor.manifest
    assert manifest.metrics["devel"].subsystems["logmel-resnet-svm"]["auc"].value > 0.85
    assert "recall" in manifest.metrics["devel_at_8000_hz"].fused
    assert manifest.model.embedder.encoders["resnet"].int8_error < 0.15
    assert predictor.predict(EXAMPLE).events
    assert store.active("orca") == orca.manifest.version
    assert not any(
        os.fsencode(os.path.dirname(torch.__file__)) in file.read_bytes()
        for file in store.locate("orca", manifest.version).iterdir()
    )

    monkeypatch.delattr(trunk, "fit_trunk")
    again = fit("orca", corpora / "orca", *SMALL_ORCA, "subsystems.logmel-resnet-svm.back_end.c=[1.0]", task="orca")
    assert again.manifest.model.embedder.encoders["resnet"].graph == manifest.model.embedder.encoders["resnet"].graph


def test_a_seed_repeats_and_test_rows_change_nothing(fit, corpora, store, tmp_path):
    rows = rows_of(corpora / "cold")
    first = fit("quick", table_of(rows[:42], tmp_path / "a.csv"))
    shutil.rmtree(store.root.with_name("cache"))
    withheld = [row | {"split": "test", "label": "?"} for row in rows[42:]]
    second = fit("quick", table_of(rows[:42] + withheld, tmp_path / "b.csv"), task="other")
    assert second.predict(EXAMPLE).score == first.predict(EXAMPLE).score
    assert second.manifest.training.data_digest == first.manifest.training.data_digest
    assert fit("quick", tmp_path / "a.csv", "seed=1").manifest.probe.expected != first.manifest.probe.expected


def test_devel_rows_do_not_change_the_model(fit, corpora, tmp_path):
    swapped = {"cold": "no_cold", "no_cold": "cold"}
    rows = [
        row | {"label": swapped[row["label"]]} if row["split"] == "devel" else row for row in rows_of(corpora / "cold")
    ]
    right, wrong = (
        fit("quick", data, "target.positive=cold") for data in (corpora / "cold", table_of(rows, tmp_path / "a.csv"))
    )
    assert right.predict(EXAMPLE).score == wrong.predict(EXAMPLE).score
    assert wrong.manifest.metrics["devel"].fused["auc"].value < 0.1


def test_devel_labels_do_not_stretch_the_scale(fit, corpora, tmp_path):
    rows = [row | {"label": "20"} if row["split"] == "devel" else row for row in rows_of(corpora / "sleepiness")]
    usual, stretched = (
        fit("quick", data, "target.kind=value") for data in (corpora / "sleepiness", table_of(rows, tmp_path / "a.csv"))
    )
    assert stretched.manifest.model.target == usual.manifest.model.target
    assert usual.manifest.model.target.score_range == (1, 9)


def test_a_refit_learns_from_devel_and_reports_the_figures_from_before(fit, corpora, store):
    plain, refitted = (
        fit("quick", corpora / "cold", f"tuning.refit_with_devel={flag}").manifest for flag in ("false", "true")
    )
    assert (len(plain.training.clip_digests), len(refitted.training.clip_digests)) == (36, 48)
    assert refitted.probe.expected != plain.probe.expected
    assert refitted.model.fusion == plain.model.fusion
    assert refitted.metrics["devel"].fused == plain.metrics["devel"].fused
    card = (store.locate("mine", refitted.version) / "MODEL_CARD.md").read_text()
    assert "before the model was fitted again" in card and "Fitted on 48 clips" in card


def test_a_killed_run_resumes(corpora, tmp_path, fit, monkeypatch):
    cache = tmp_path / "cache"
    command = [
        executable("earbone-train"),
        "fit",
        "quick",
        f"--data={corpora / 'cold'}",
        f"--cache={cache}",
        f"--models={tmp_path / 'lost'}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Fold 3") for line in process.stderr)
        process.kill()
    fits, real = [], encoders.fit_fisher
    monkeypatch.setattr(encoders, "fit_fisher", lambda *arguments: fits.append(1) or real(*arguments))
    assert fit("quick", corpora / "cold").manifest.metrics["devel"].fused["auc"].value > 0.9
    assert len(fits) <= 2  # of four


def test_many_classes_and_a_report_that_keeps_text_as_text(fit, corpora, store, tmp_path):
    names = ["<b>low</b>", "$mid", "=high"]
    rows = [
        row | {"label": names[(int(row["label"]) - 1) // 3], "group": f"<i>{row['group']}", "cohort": "2020"}
        for row in rows_of(corpora / "sleepiness")
    ]
    predictor = fit("quick", table_of(rows, tmp_path / "a.csv"))
    result = predictor.predict(rows[0]["file"], windows=True)
    assert sum(result.probabilities.values()) == pytest.approx(1, abs=1e-5)
    assert (
        result.score
        == result.probabilities[result.label]
        == max(result.probabilities.values())
        == result.windows[0].score
    )
    assert result.threshold is None
    report = store.locate("mine").with_suffix(".html").read_text()
    assert "&lt;i&gt;group0" in report and "<i>" not in report and "By cohort" in report
    assert "Length, level and bandwidth" in report and report.count("data:image/svg") == 2 and "http" not in report


def test_a_clip_is_the_mean_of_its_pieces_by_duration(fit, corpora):
    predictor = fit("quick", corpora / "sleepiness", "target.kind=value", "grid.window_s=3", "grid.step_s=3")
    devel = sorted(rows_of(corpora / "sleepiness")[:12], key=lambda row: row["label"])
    alert, sleepy = (soundfile.read(row["file"])[0] for row in (devel[3], devel[-4]))
    result = predictor.predict(np.r_[alert, sleepy[: 2 * RATE]], RATE, windows=True)
    first, second = (window.score for window in result.windows)
    assert 1 < first < second < 9
    assert (result.score, result.label) == (pytest.approx((3 * first + 2 * second) / 5, abs=1e-4), None)


def test_cross_validation_scores_every_clip_once(corpora, tmp_path):
    options = ["--data", corpora / "cold", "--folds=2", "--json", "--report", tmp_path / "report.html"]
    figures = json.loads(run("earbone-train", "crossval", "quick", *options).stdout)
    assert (figures["clips"], figures["groups"]) == (48, 8)
    assert figures["fused"]["auc"]["value"] > 0.9
    assert "synthetic example data" in (tmp_path / "report.html").read_text()


def as_compare(rows, folder):
    (folder / "wav").mkdir(parents=True)
    (folder / "lab").mkdir()
    listed = [{"file_name": f"{row['split']}_{index}.wav", "label": row["label"]} for index, row in enumerate(rows)]
    for row, entry in zip(rows, listed, strict=True):
        shutil.copy(row["file"], folder / "wav" / entry["file_name"])
    table_of(listed, folder / "lab" / "labels.csv")
    return folder


def test_sleepiness_2019_from_the_challenges_layout_to_its_prediction_file(fit, corpora, store, tmp_path):
    rows = rows_of(corpora / "sleepiness")
    data = as_compare([*rows[:28], rows[-1] | {"split": "test", "label": "?"}], tmp_path / "compare")
    small = ["encoders.*-fisher.components=2", f"encoders.audeep.{TWO_STEPS}", "subsystems.*-gbdt.back_end.rounds=3"]
    predictor = fit("sleepiness-2019", data, *small, only=["*-fisher-*", "audeep-*", "compare-*", "boaw125-*"])
    result = served(store, "mine", rows[-1]["file"])
    assert len(result["subsystems"]) >= 20 and result["notices"][0]["code"] == "not_an_assessment"
    assert predictor.manifest.metrics["devel"].fused["spearman"].value > 0.7
    assert (
        store.locate("mine").with_suffix(".test.csv").read_text()
        == f"file_name,prediction\ntest_28.wav,{result['score']}\n"
    )


def test_every_kind_of_system_in_cold_2017(fit, corpora, store, tmp_path):
    rows = few(corpora / "cold")
    data = as_compare([*rows, rows_of(corpora / "cold")[-1] | {"split": "test", "label": "?"}], tmp_path / "compare")
    only = ["*-gmm", "gammatone-cnn-fc", "stft-cnn-gru", "waveform-*"]
    predictor = fit("cold-2017", data, "encoders.*-gmm.components=4", f"encoders.*-cnn-*.{TWO_STEPS}", only=only)
    assert predictor.manifest.metrics["devel"].subsystems["cqcc-gmm"]["auc"].value == 1
    assert len(served(store, "mine", EXAMPLE)["subsystems"]) == 5
    assert 0 <= predictor.predict(noise(0.1), RATE).score <= 1
    header, row = store.locate("mine").with_suffix(".test.csv").read_text().splitlines()
    assert header == "file_name,prediction,confidence" and row.startswith("test_8.wav,cold,")


def test_an_image_network_takes_any_length(fit, corpora, tmp_path, capsys):
    settings = [
        "encoders.stft-resnet34.network=resnet10t",
        "encoders.stft-resnet34.pretrained=false",
        f"encoders.stft-resnet34.{TWO_STEPS}",
    ]
    settings += ["front_ends.stft-power.bands=64"]
    predictor = fit(
        "orca-2019",
        table_of(few(corpora / "orca"), tmp_path / "a.csv"),
        *settings,
        only=["stft-resnet34-*", "channels-*"],
    )
    assert "every clip is mono" in capsys.readouterr().err
    assert all(len(predictor.predict(noise(seconds), RATE).subsystems) == 2 for seconds in (0.1, 2, 9))


def test_every_way_to_fuse_channels(fit, corpora, tmp_path):
    rows = rows_of(corpora / "orca")[:30]
    for index, row in enumerate(rows):  # only the second channel has the sound
        samples, row["file"] = soundfile.read(row["file"])[0], tmp_path / f"{index}.wav"
        soundfile.write(row["file"], np.column_stack([noise(3, seed=index), samples]), RATE)
    changes = [
        "architecture=trunk",
        "network=resnet18",
        "blocks=[1]",
        "pretrained=false",
        "schedule={epochs=6, batch_size=6}",
    ]
    settings = [f"encoders.*densenet121.{change}" for change in changes] + [
        "channels=2",
        "front_ends.logmel.frames=48",
        "front_ends.logmel.bins=48",
    ]
    predictor = fit(
        "orca-2019",
        table_of(rows, tmp_path / "a.csv"),
        *settings,
        only=["logmel-densenet121-svm", "channels-densenet121-*"],
    )
    first, second = {}, {}
    for name, subsystem in predictor.manifest.model.subsystems.items():
        first[name.rpartition("-")[2]], second[name.rpartition("-")[2]] = np.split(subsystem.back_end.weights, 2)
    assert not first["one"].any() and second["one"].any()
    assert np.array_equal(first["embedding"], second["embedding"]) and not np.array_equal(
        first["score"], second["score"]
    )

    pair = soundfile.read(rows[1]["file"])[0].T
    assert "channel_count" not in codes(result := predictor.predict(pair, RATE))
    three = predictor.predict(pair[[0, 1, 1]], RATE)
    assert "channel_count" in codes(three)
    assert [channel.score for channel in three.channels] == pytest.approx(
        [result.score] * 2 + [predictor.predict(pair[1], RATE).score], abs=1e-5
    )


def test_the_speech_recipe_exports_a_whisper_encoder_that_agrees_with_transformers(fit, corpora, tmp_path):
    sizes = {
        f"{part}_{key}": value
        for part in ("encoder", "decoder")
        for key, value in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 32))
    }
    whisper = transformers.WhisperModel(
        transformers.WhisperConfig(d_model=16, max_source_positions=1500, **sizes)
    ).eval()
    whisper.save_pretrained(tmp_path / "whisper")
    settings = [f"encoders.whisper.model={tmp_path / 'whisper'}", "encoders.whisper.precision=fp32", "tuning.folds=2"]
    predictor = fit("cold", corpora / "cold", *settings)
    results = [predictor.predict(row["file"]) for row in rows_of(corpora / "cold")]
    assert all(len(result.subsystems) == 4 and result.audio.speech_s > 2.5 for result in results)  # brief syllables

    decibels = np.random.default_rng(0).uniform(-80, 0, (1, 1, 3000, 80)).astype(np.float32)
    model = predictor.manifest.model.embedder
    found = model.encoders["whisper"](decibels, model.grid.windows(1))[0, 0]
    states = whisper.encoder(torch.from_numpy(decibels[:, 0] / 40 + 1.4).mT, output_hidden_states=True).hidden_states[
        1
    ][0]
    np.testing.assert_allclose(found[:32], torch.cat([states.mean(0), states.std(0, correction=0)]).detach(), atol=1e-4)


def test_a_model_folder_that_has_changed_is_not_served_from_the_cache(tmp_path):
    def key():
        return Stages(recipe, TwoClasses(labels=("a", "b")), [], Cache(tmp_path / "cache", 0))._encoder_key("whisper")

    recipe = load_recipe("cold", [f"encoders.whisper.model={tmp_path}"])
    (tmp_path / "model.safetensors").write_bytes(b"one")
    before = key()
    assert key() == before
    (tmp_path / "model.safetensors").write_bytes(b"two")
    assert key() != before


def test_a_users_own_embedder(fit, corpora, tmp_path):
    graph = """<ir_version: 8, opset_import: ["" : 13]> loudness (float[1, 8000] wave) => (float[1, 1] embedding) {
        size = Abs(wave)
        embedding = ReduceMean<axes = [1]>(size) }"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "loudness.onnx")
    recipe = tmp_path / "own.toml"
    recipe.write_text(
        'include = ["quick"]\n[encoders.own]\nkind = "onnx"\nfile = "loudness.onnx"\n[subsystems.own-svm]\nencoder = "own"\n'
    )
    embedder = fit(recipe, corpora / "cold").manifest.model.embedder
    found = embedder(embedder.grid.into_seconds(noise(2)[None]), embedder.grid.windows(1))["own"]
    assert found[0, 0, 0] == pytest.approx(np.abs(noise(2)[:8000]).mean(), rel=1e-4)
    (tmp_path / "loudness.onnx").write_text("no graph")
    with pytest.raises(RecipeError, match=r"loudness\.onnx"):
        fit(recipe, corpora / "cold")


def test_the_papers_recipes_hold_every_system():
    counts = {name: len(load_recipe(name).subsystems) for name in built_in_recipes()}
    assert counts == {
        "orca": 2,
        "cold": 4,
        "sleepiness": 4,
        "quick": 1,
        "events": 2,
        "orca-2019": 46,
        "sleepiness-2019": 28,
        "cold-2017": 13,
    }


@pytest.mark.parametrize(
    ("recipe", "setting", "cause"),
    [
        ("orka", "seed=0", "neither a file nor a built-in"),
        ("orca", "grid.windows_s=3", "windows_s"),
        ("orca", "encoders.resnet.source=nothing", "reads 'nothing'"),
        ("orca", "front_ends.mel.fmax_hz=9000", "half the sample rate"),
        ("orca", "front_ends.mel.frames_per_s=100", "stride"),
        ("orca", "encoders.resnet.network=no_such_net", "no_such_net"),
        ("orca", "subsystems.*-fisher-svm.back_end={kind='head'}", "has none"),
        ("orca", "target.positive=whale", "No label is 'whale'"),
        ("orca-2019", "grid.shared=true", "cannot be shared"),
        ("events", "scope=clip", "finds events"),
        ("events", "target.positive=orca", "`positive` must be"),
        ("sleepiness", "seed=0", "predicts a number"),
    ],
)
def test_faults_are_refused_before_any_fitting(fit, corpora, recipe, setting, cause, monkeypatch):
    monkeypatch.delattr(trunk, "fit_trunk")
    monkeypatch.delattr(encoders, "fit_fisher")
    with pytest.raises((RecipeError, DataError), match=cause):
        fit(recipe, corpora / "orca", *["encoders.resnet.pretrained=false"] * (recipe == "orca"), setting)
