"""A detector is judged on whole recordings, as a scan reports them."""

import json

import numpy as np
import pytest
import scipy.stats

import earbone_trainer
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.loading import load_corpus
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.evaluation.intervals import counted_rate, counted_share
from earbone_trainer.recipes.loading import load_recipe
from support import run, save, sea, table

MERGE = 'target.merge={orca=["SRKW"], noise=["*"]}'
PLAIN = ("calls", "calls_found", "events", "false_events")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Of three marked calls one is not there. Of four planted ones, one is marked as a humpback and one not at all."""
    folder = tmp_path_factory.mktemp("recordings") / "site"
    save(folder / "20240501_060000.wav", sea(120, [10, 40, 100]))
    (folder / "20240501_060000.txt").write_text("10\t11.3\tSRKW\n25\t26\tSRKW\n40\t41.3\tHW\n100\t101.3\tSRKW\n")
    save(folder / "20240501_070000.wav", sea(60, [30], seed=1))
    (folder / "20240501_070000.txt").touch()
    return folder


def test_every_figure_and_every_mistake(site, tmp_path):
    files = {"predictions": tmp_path / "p.csv", "report": tmp_path / "r.html"}
    figures = earbone_trainer.evaluate("orca", site, settings=MERGE, **files).recordings
    assert [getattr(figures, name) for name in PLAIN] == [3, 2, 4, 2]
    assert figures.hours == pytest.approx(0.05)
    assert {name: metric.value for name, metric in figures.metrics.items()} == pytest.approx(
        {"recall": 2 / 3, "precision": 0.5, "false_events_per_hour": 40}
        | {"minute_recall": 1, "minute_precision": 2 / 3, "hour_recall": 1, "hour_precision": 0.5}
    )
    assert figures.false_events_by_label == {"HW": 1, "(unmarked)": 1}
    mistakes = [row for row in table(files["predictions"]) if row["outcome"] != "found"]
    assert [(row["outcome"], row["label"]) for row in mistakes] == [
        *(("missed", "SRKW"), ("false_event", "HW"), ("false_event", "(unmarked)"))
    ]
    assert float(mistakes[2]["start_s"]) <= 30 <= float(mistakes[2]["end_s"])
    assert "Thresholds for orca" in files["report"].read_text()


def test_a_stored_scan_and_another_threshold_give_what_scan_gives(site, tmp_path):
    run("earbone", "scan", "orca", site, "--out", tmp_path, "--threshold=0.001", "--workers=1")
    command = ["evaluate", "orca", "--data", site, "--set", MERGE, "--json", "--scan", tmp_path]
    stored = json.loads(run("earbone-train", *command).stdout)["recordings"]
    fresh = earbone_trainer.evaluate("orca", site, settings=MERGE, threshold=0.001).recordings
    assert stored == fresh.model_dump() and stored["events"] == len(table(tmp_path / "events.csv"))


def test_unknown_audio_is_neither_false_nor_true(site):
    figures = earbone_trainer.evaluate(
        "orca", CorpusSource(site / "20240501_060000.txt", unmarked="unknown"), settings=MERGE
    ).recordings
    assert [getattr(figures, name) for name in PLAIN] == [3, 2, 3, 1]
    assert list(figures.metrics) == ["recall"]


def test_a_span_scores_as_it_does_in_its_recording_and_its_row_is_kept(site, tmp_path, orca):
    path = site / "20240501_060000.wav"
    (tmp_path / "t.csv").write_text(
        f"file,label,start_s,end_s,group\n{path},orca,8,11,North/A\n{path},noise,60,65,North/A\nlost.wav,noise"
    )
    source = CorpusSource(tmp_path / "t.csv", skip_unusable=True)
    assert "without 1 unusable" in earbone_trainer.evaluate("orca", source, predictions=tmp_path / "p.csv").description
    scores = [window.score for window in orca.predict(path, windows=True).windows]
    call, quiet = table(tmp_path / "p.csv")
    assert [float(row["confidence"]) for row in (call, quiet)] == pytest.approx(
        [scores[8], max(scores[60:63])], abs=1e-5
    )
    assert list(call.values())[3:] == [str(path), "8.0", "11.0", "North/A", "orca"]


@pytest.mark.parametrize("recipe", ["orca", "quick"])
def test_background_is_cut_to_the_lengths_of_the_marks(site, tmp_path, recipe):
    clips = load_corpus(load_recipe(recipe, [MERGE]), CorpusSource(site), Cache(tmp_path, 0)).clips
    marks, gaps = ({round(clip.duration_s, 2) for clip in clips if clip.row.is_gap == side} for side in (False, True))
    assert gaps == marks


def test_a_shortcut_is_named_and_few_groups_lead_with_them_all(tmp_path):
    for number in range(36):
        label, seconds = [("long", 2), ("short", 1)][number % 2]
        save(tmp_path / "data" / label / f"speaker{number // 4}" / f"{number}.wav", sea(seconds, seed=number))
    stored = earbone_trainer.fit("quick", tmp_path / "data", models=tmp_path)
    leading, devel, _ = stored.evaluations
    assert (leading.groups, leading.clips) == (9, 36) and devel.fused["auc"].low is None
    card = (stored.folder / "MODEL_CARD.md").read_text()
    assert "does about as well as the model" in card and "Fitted on 36 clips" in card


@pytest.mark.parametrize("groups", [4, 12])
def test_intervals_cover_the_truth_when_groups_differ(groups):
    rng = np.random.default_rng(0)
    shares = [counted_share(rng.binomial(30, rng.beta(8, 2, groups)), [30] * groups) for _ in range(300)]
    rates = [counted_rate(rng.poisson(rng.gamma(2, 2.5, groups)), [1] * groups) for _ in range(300)]
    assert np.mean([metric.low <= 0.8 <= metric.high for metric in shares]) > 0.93
    assert np.mean([metric.low <= 5 <= metric.high for metric in rates]) > 0.93


def test_independent_trials_get_the_exact_interval():
    metric = counted_share([1] * 1600 + [0] * 400, [1] * 2000)
    assert (metric.low, metric.high) == pytest.approx(scipy.stats.binomtest(1600, 2000).proportion_ci(), abs=1e-4)


def test_a_mark_across_two_files_is_one_call_and_tables_of_one_name_are_not(tmp_path):
    for site in ("north", "south"):
        samples = sea(20, [8.3], seed=len(site) + ord(site[0]))
        save(tmp_path / site / "a.wav", samples[:160_000])
        save(tmp_path / site / "b.wav", samples[160_000:])
        header = "Begin Time (s)\tEnd Time (s)\tBegin File\tEnd File\tFile Offset (s)"
        (tmp_path / site / "all.txt").write_text(f"{header}\n8.3\t10.2\ta.wav\tb.wav\t8.3\n")
    figures = earbone_trainer.evaluate("orca", tmp_path).recordings
    assert {row.calls for row in figures.by_threshold} == {2} and figures.calls_found == 2
