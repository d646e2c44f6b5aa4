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
from earbone.encoders import Trunk
from earbone.errors import DataError
from earbone.frontends.base import present
from earbone.grid import Windows
from earbone.scoring.pooling import Pooled
from earbone.target import MultiClass, MultiLabel, TwoClasses, Value
from earbone_trainer.augmentation import effects
from earbone_trainer.augmentation.machinery import machinery
from earbone_trainer.augmentation.sampler import Sampler
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.evaluation import metrics
from earbone_trainer.fitting.fusion import fit_affine, fit_fusion
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.fitting.svm import SvmProblem
from earbone_trainer.fitting.thresholds import fit_thresholds
from earbone_trainer.networks.export import export
from earbone_trainer.networks.resnet import ResNetTrunk
from earbone_trainer.networks.training import rate_factor
from earbone_trainer.networks.trunk import embed
from earbone_trainer.recipes.augmentation import Augmentation
from earbone_trainer.recipes.back_ends import TreesRecipe
from earbone_trainer.recipes.encoders import Schedule
from earbone_trainer.recipes.loading import load_recipe
from support import RATE, noise, written

TWO, THREE, SCALE = TwoClasses(labels=("a", "b")), MultiClass(labels=("a", "b", "c")), Value(lowest=0, highest=2)
AT_ONCE = MultiLabel(labels=("b", "c"), background="a", thresholds={"b": 0.5, "c": 0.5})


def encode(classes, target):
    if target in (TWO, SCALE):
        return classes[:, None]
    return np.eye(3, dtype=np.float32)[classes.astype(int), -target.outputs :]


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
    found = SvmProblem(embeddings, scaling).solve(encode(targets, target), target, 0.01)(unseen)
    np.testing.assert_allclose(found.squeeze(), reference.decision_function(scale(unseen) - centre), atol=0.01)


@pytest.mark.parametrize("target", [TWO, THREE, SCALE, AT_ONCE])
def test_exported_trees_are_lightgbms(target):
    try:
        from earbone_trainer.fitting.trees import boosters_graph, fit_boosters
    except OSError:
        pytest.skip("LightGBM needs the system's OpenMP library")
    embeddings, targets = problem(200, 6, 2 if target is TWO else 3)
    recipe = TreesRecipe(kind="trees", rounds=15, feature_fraction=1)
    boosters = fit_boosters(recipe, embeddings, encode(targets, target), target, seed=0)
    trees = Trees(graph=boosters_graph(boosters))
    expected = np.column_stack([booster.predict(embeddings, raw_score=True) for booster in boosters])
    np.testing.assert_allclose(trees(embeddings), expected, atol=1e-5)
    assert np.isnan(trees(np.full((1, 6), np.nan, np.float32))).all()


def test_fusion_is_balanced_logistic_regression():
    outputs, targets = problem(4000, 3, 2)
    reference = LogisticRegression(C=1e6, class_weight="balanced", tol=1e-8).fit(outputs.astype(float), targets)
    weights, offset = fit_affine(outputs[..., None], targets[:, None], TWO)
    np.testing.assert_allclose([*weights, *offset], [*reference.coef_[0], *reference.intercept_], rtol=0.01)


def test_fusing_a_value_is_least_squares():
    outputs, targets = problem(4000, 3, 3)
    reference = LinearRegression().fit(outputs, targets)
    weights, offset = fit_affine(outputs[..., None], targets[:, None], SCALE)
    np.testing.assert_allclose([*weights, *offset], [*reference.coef_, reference.intercept_], rtol=0.01)


def test_a_useless_subsystem_adds_nothing_to_the_fused_score():
    good, targets = problem(1000, 1, 2)
    systems = {"good": good, "useless": problem(1000, 1, 2, seed=1)[0], "backwards": -good}
    held_out = {name: [Pooled(row[None, None], np.ones(1)) for row in rows] for name, rows in systems.items()}
    fusion, fused = fit_fusion(held_out, targets[:, None], TWO, "events")
    influence = {name: weight * fusion.calibrations[name].scale for name, weight in fusion.weights.items()}
    assert influence["backwards"] == 0
    assert influence["useless"] < 0.1 * influence["good"]
    assert fusion.weights["good"] == max(fusion.weights.values())
    assert roc_auc_score(targets, fused) == pytest.approx(roc_auc_score(targets, good), abs=0.005)


def test_unknown_labels_have_no_say_in_an_svm_or_a_calibration():
    embeddings, classes = problem(300, 4, 3)
    targets = encode(classes, AT_ONCE)
    targets[::2, 1] = np.nan
    centred = embeddings - embeddings.mean(axis=0)
    reference = LinearSVC(C=0.01, class_weight="balanced").fit(centred[1::2], targets[1::2, 1])
    outputs = SvmProblem(embeddings, "none").solve(targets, AT_ONCE, 0.01)(embeddings)
    np.testing.assert_allclose(outputs[:, 1], reference.decision_function(centred), atol=0.01)

    def calibrated(outputs):
        (scale,), offset = fit_affine(outputs[:, None], targets, AT_ONCE)
        return [scale, *offset]

    shuffled = outputs.copy()
    shuffled[::2, 1] = outputs[::2, 1][::-1]
    assert calibrated(shuffled) == pytest.approx(calibrated(outputs), abs=1e-4)


@pytest.mark.parametrize(("highest", "budget", "expected"), [(0.9, 0.05, 0.86), (0.9, 0.9, 0.5), (0.99995, 0, 0.99996)])
def test_the_threshold_keeps_to_its_budget(highest, budget, expected):
    negatives = np.linspace(0, highest, 100).round(6)
    fitted = fit_thresholds(TWO, np.r_[negatives, 1][:, None], np.r_[np.zeros(100), 1][:, None], budget)
    assert fitted.threshold == expected
    assert np.mean(negatives >= fitted.threshold) <= budget


def test_a_budget_is_kept_above_099_for_each_class_or_refused():
    scores = np.column_stack([np.r_[np.zeros(90), np.linspace(0.991, 0.9995, 10)], np.full(100, 0.6)]).round(6)
    fitted = fit_thresholds(AT_ONCE, scores, np.zeros((100, 2)), 0.01)
    assert fitted.present(scores).mean(axis=0).tolist() == [0.01, 0]
    assert fitted.thresholds == {"b": 0.999, "c": 0.61}
    with pytest.raises(DataError, match="No threshold keeps 'b' to 1"):
        fit_thresholds(AT_ONCE, np.ones((100, 2)), np.zeros((100, 2)), 0.01)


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
    _, corpus = prepare(recipe, CorpusSource(folder), Cache(tmp_path_factory.mktemp("cache"), 0))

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
            found[target.item()].add(tuple(hz[peaks]))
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


@pytest.mark.parametrize(("seconds", "rate"), [(3, RATE), (3, 2000), (10, 8000)])
def test_a_machine_is_always_heard_whatever_the_recipes_grid(seconds, rate):
    rng = np.random.default_rng(0)
    sounds = np.array([machinery(rng, seconds * rate, rate) for _ in range(100)])
    assert (sounds.shape, sounds.dtype) == ((100, seconds * rate), np.float32)
    np.testing.assert_allclose(np.square(sounds).mean(axis=1), 1, rtol=1e-3)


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


def test_training_pools_a_trunk_as_the_core_does():
    torch.manual_seed(0)
    network = ResNetTrunk("resnet18", (1, 1), pretrained=False, width=0.25).eval()
    frames = np.random.default_rng(0).uniform(-10, 30, (3, 3, 64, 32)).astype(np.float32)
    frames[1, 1, 20:] = frames[1, 2] = frames[2, 0, :13] = np.nan  # a short clip, and one that starts late
    graph = export(network, [np.nan_to_num(frames[:1]).reshape(1, 1, -1, 32)], any_length=True)
    trunk = Trunk(source="logmel", graph=graph, int8_error=None, reach=network.context(64))
    expected = trunk(frames, Windows(first_s=0, count=1, window_s=3, step_s=1))[:, 0]
    np.testing.assert_allclose(embed(network, frames).detach(), expected, atol=0.02 * expected.max())  # bfloat16
