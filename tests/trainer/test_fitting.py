"""Back ends, fusion, figures and augmentation against independent references."""

import numpy as np
import pytest
import scipy.signal
import scipy.stats
import timm
import torch
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC

from earbone.backends import Trees
from earbone.frontends.base import present
from earbone.scoring.summary import Pooled
from earbone.target import Classes, Value
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.prepare import prepare
from earbone_trainer.corpus.rows import Source
from earbone_trainer.examples import effects
from earbone_trainer.examples.augmentation import Augmentation
from earbone_trainer.examples.sampler import Sampler
from earbone_trainer.fitting.fusion import choose_threshold, fit_affine, fit_fusion
from earbone_trainer.fitting.svm import SvmProblem
from earbone_trainer.networks.resnet import ResNetTrunk
from earbone_trainer.networks.schedule import Schedule
from earbone_trainer.networks.training import rate_factor
from earbone_trainer.recipes.loading import load_recipe
from earbone_trainer.reporting import metrics
from support import RATE, noise, written

TWO, THREE, SCALE = Classes(labels=("a", "b")), Classes(labels=("a", "b", "c")), Value(lowest=0, highest=2)


def problem(rows, columns, classes, seed=0):
    rng = np.random.default_rng(seed)
    targets = rng.choice(classes, rows, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    return (rng.normal(size=(rows, columns)) + targets[:, None] + 5).astype(np.float32), targets.astype(np.float32)


@pytest.mark.parametrize("columns", [10, 400])
@pytest.mark.parametrize("target", [TWO, THREE])
@pytest.mark.parametrize(("scaling", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_the_svm_is_scikit_learns(columns, target, scaling, scaler):
    (embeddings, targets), (unseen, _) = (problem(90, columns, len(target.labels), seed) for seed in (0, 1))
    scale = scaler().fit(embeddings).transform
    centre = scale(embeddings).mean(axis=0)
    reference = LinearSVC(C=0.01, class_weight="balanced").fit(scale(embeddings) - centre, targets)
    found = SvmProblem(embeddings, scaling).solve(targets, target, 0.01)(unseen)
    np.testing.assert_allclose(found.squeeze(), reference.decision_function(scale(unseen) - centre), atol=0.01)


@pytest.mark.parametrize("target", [TWO, THREE, SCALE])
def test_exported_trees_are_lightgbms(target):
    try:
        from earbone_trainer.fitting.trees import booster_graph, fit_booster
    except OSError:
        pytest.skip("LightGBM needs the system's OpenMP library")
    embeddings, targets = problem(200, 6, 2 if target is TWO else 3)
    booster = fit_booster(embeddings, targets, target, 15, num_threads=1)
    trees = Trees(graph=booster_graph(booster, target.outputs))
    np.testing.assert_allclose(trees(embeddings).squeeze(), booster.predict(embeddings, raw_score=True), atol=1e-5)
    assert np.isnan(trees(np.full((1, 6), np.nan, np.float32))).all()


def test_fusion_is_balanced_logistic_regression():
    outputs, targets = problem(4000, 3, 2)
    reference = LogisticRegression(C=1e6, class_weight="balanced", tol=1e-8).fit(outputs.astype(float), targets)
    weights, offset = fit_affine(outputs[..., None], targets, TWO)
    np.testing.assert_allclose([*weights, *offset], [*reference.coef_[0], *reference.intercept_], rtol=0.01)


def test_fusing_a_value_is_least_squares():
    outputs, targets = problem(4000, 3, 3)
    reference = LinearRegression().fit(outputs, targets)
    weights, offset = fit_affine(outputs[..., None], targets, SCALE)
    np.testing.assert_allclose([*weights, *offset], [*reference.coef_, reference.intercept_], rtol=0.01)


def test_a_useless_subsystem_gets_no_weight():
    good, targets = problem(1000, 1, 2)
    systems = {"good": good, "useless": problem(1000, 1, 2, seed=1)[0], "backwards": -good}
    held_out = {name: [Pooled(row[None, None], np.ones(1)) for row in rows] for name, rows in systems.items()}
    _, fused = fit_fusion(held_out, targets, TWO, "events")
    assert roc_auc_score(targets, fused) == pytest.approx(roc_auc_score(targets, good), abs=0.005)


def test_the_threshold_keeps_to_its_budget():
    scores, targets = np.r_[np.linspace(0, 0.9, 100), np.linspace(0.5, 1, 100)], np.repeat([0, 1], 100)
    assert np.mean(scores[:100] >= choose_threshold(scores, targets, 0.05)) in (0.04, 0.05)
    assert choose_threshold(scores, targets, 0.9) == choose_threshold(scores, targets, None) == 0.5


def test_figures_are_the_libraries():
    scores, targets = problem(200, 1, 2)
    scores = scores[:, 0].round(1)
    assert metrics.auc(scores, targets == 1) == pytest.approx(roc_auc_score(targets, scores))
    assert metrics.uar(scores > 5.5, targets) == pytest.approx(balanced_accuracy_score(targets, scores > 5.5))
    assert metrics.spearman(scores, targets) == pytest.approx(scipy.stats.spearmanr(scores, targets)[0])


def test_the_papers_rate_falls_tenfold_every_12_of_30_epochs():
    factors = [rate_factor(Schedule(optimiser="sgd"), epoch, 30) for epoch in range(30)]
    assert factors == pytest.approx([1] * 12 + [0.1] * 12 + [0.01] * 6)


@pytest.fixture(scope="module")
def tones_of(tmp_path_factory):
    """The tones in 60 examples of each class, from two positive clips and six negative ones of one tone each."""
    folder, recipe = tmp_path_factory.mktemp("tones"), load_recipe("quick", ["grid.window_s=1", "grid.step_s=1"])
    for label, pitches in {"yes": [1000, 2000], "no": range(3000, 6000, 500)}.items():
        (folder / label).mkdir()
        for hz in pitches:
            (folder / label / f"{hz}.wav").write_bytes(written(np.sin(2 * np.pi * hz / RATE * np.arange(RATE)) / 2))
    _, corpus = prepare(recipe, Source(folder), Cache(tmp_path_factory.mktemp("cache"), 0))

    def draw(**chances):
        audio, targets = Sampler(corpus.clips, corpus.target, recipe.grid, Augmentation(**chances)).batch(
            np.arange(120)
        )
        assert 0.4 < targets.mean() < 0.6
        found = {0: set(), 1: set()}
        for example, target in zip(audio, targets, strict=True):
            hz, power = scipy.signal.welch(present(example), RATE, nperseg=640)
            peaks, _ = scipy.signal.find_peaks(power, height=power.max() / 1000)
            assert np.sort(power[peaks])[:-1].sum() <= 0.3 * power.max()
            found[target].add(tuple(hz[peaks]))
        return found

    return draw


def test_each_of_the_papers_augmentations_works_by_itself(tones_of):
    plain = tones_of()
    assert plain[1] == {(1000,), (2000,)}
    with_noise = tones_of(mix_positive_negative=0.5)
    assert with_noise[0] == plain[0] and any(tones[-1] >= 3000 for tones in with_noise[1])
    assert tones_of(mix_positive_positive=1)[1] == plain[1] | {(1000, 2000)}
    noise_twice = tones_of(mix_negative_negative=1)
    assert noise_twice[1] == plain[1] and any(len(tones) == 2 for tones in noise_twice[0])
    assert tones_of(speeds=[0.9, 1, 1.1])[1] == {(hz,) for hz in (900, 1000, 1100, 1800, 2000, 2200)}


def test_a_narrow_band_is_empty_above_its_edge():
    narrow = effects.filtered(noise(1), effects.low_pass(np.random.default_rng(0), RATE // 2 + 1, 0.5), RATE)
    hz, power = scipy.signal.welch(narrow, RATE)
    assert power[hz > 4200].max() < 1e-3 * power[(hz > 100) & (hz < 3500)].min()


@pytest.mark.parametrize("start_s", [0, 1.2, 2.6])
def test_trimming_keeps_a_faint_call_and_not_the_loud_hum(start_s):
    time = np.arange(3 * RATE, dtype=np.float32) / RATE
    call = 0.02 * sum(np.sin(2 * np.pi * hz * time) for hz in (1000, 2000, 3000)) * (abs(time - start_s - 0.2) < 0.2)
    samples = noise(3) + np.sin(2 * np.pi * 100 * time) + call
    kept = effects.trimmed(samples, RATE)
    assert len(kept) == RATE
    assert np.isin(samples[call != 0], kept).mean() > 0.9


def test_an_extended_clip_keeps_its_background_level():
    longer = effects.extended(np.random.default_rng(0), noise(2), effects.steady_spectrum(noise(2)), 8 * RATE)
    np.testing.assert_allclose(longer.reshape(8, -1).std(axis=1), 0.01, rtol=0.1)


def test_a_narrow_trunk_loses_nothing_but_dead_channels(monkeypatch):
    def half_dead(*_, **__):
        torch.manual_seed(0)
        whole = timm.models.resnet18(in_chans=1)
        for norm in (part for part in whole.modules() if isinstance(part, torch.nn.BatchNorm2d)):
            norm.weight.data.uniform_(0.5, 1)[::2] = 0
        return whole

    monkeypatch.setattr(timm, "create_model", half_dead)
    frames = 20 * torch.rand(1, 1, 64, 64)
    wide, narrow = (ResNetTrunk("", (2, 2, 1), pretrained=False, width=width).eval()(frames) for width in (1, 0.5))
    torch.testing.assert_close(narrow.sort().values, wide[..., 1::2].sort().values)
