"""The Python API, figures by a column, and the comparison of two versions."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import earbone
import earbone_trainer
from earbone_trainer.corpus.clips import Item
from earbone_trainer.corpus.rows import Row
from earbone_trainer.evaluation.slices import rows_by_column
from earbone_trainer.run_progress import RunProgress, Step, next_step, set_share_done
from support import run, table


def write(path, rows):
    path.write_text("\n".join(",".join(cells) for cells in [rows[0], *(row.values() for row in rows)]))
    return path


@pytest.fixture(scope="module")
def rows(corpora):
    return [
        row | {"file": str(corpora / "cold" / row["file"]), "Sex": "FfMm"[index // 6 % 4], "age": str(20 + index)}
        for index, row in enumerate(table(corpora / "cold/labels.csv"))
    ]


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("measuring")
    write(folder / "devel.csv", [row | {"split": "devel"} for row in rows[:24]])
    return folder


@pytest.fixture(scope="module")
def versions(rows, folder):
    """A bundle trained on the right labels, and one on labels that are the wrong way round."""
    swapped = {"cold": "no_cold", "no_cold": "cold"}
    tables = [rows[24:], [row | {"label": swapped[row["label"]]} for row in rows[24:]]]
    options = {"task": "cold", "settings": "target.positive=cold", "models": folder}
    return [earbone_trainer.fit("quick", write(folder / "train.csv", own), **options).version for own in tables]


def test_figures_by_a_column_are_those_of_its_rows(rows, folder, versions):
    options = {"version": versions[0], "models": folder}
    measured = earbone_trainer.evaluate("cold", folder / "devel.csv", by=["sex", "age"], **options)
    assert list(measured.by["sex"]) == ["F", "M"]
    assert list(measured.by["age"]) == ["20 to 25", "26 to 31", "32 to 37", "38 to 43"]
    predictor = earbone.load("cold", **options)
    scores = [predictor.predict(row["file"]).score for row in rows[:12]]
    women = measured.by["sex"]["F"]
    assert (women.clips, women.groups) == (12, 2)
    assert women.fused["auc"].value == pytest.approx(
        roc_auc_score([row["label"] == "cold" for row in rows[:12]], scores)
    )
    with pytest.raises(earbone.DataError, match="no column 'device'"):
        earbone_trainer.evaluate("cold", folder / "devel.csv", by="device", **options)


def test_compare_names_the_better_version_and_no_winner_of_a_draw(folder, versions):
    def compare(*arguments):
        return run("earbone-train", "compare", "cold", *arguments, "--data=devel.csv", "--models=.", cwd=folder).stdout

    right, wrong = versions
    found = json.loads(compare(wrong, right, "--json", "--by=sex"))
    assert (found["better"], found["clips"], list(found["by"]["sex"])) == (right, 24, ["F", "M"])
    assert found["metrics"]["auc"]["difference"]["low"] > 0.5
    assert compare(right, right).startswith("Neither version is clearly better")


def test_labels_with_fractions_train_a_value_and_whole_numbers_say_what_they_are(corpora, tmp_path, capsys):
    rows = [
        row | {"file": str(corpora / "sleepiness" / row["file"])} for row in table(corpora / "sleepiness/labels.csv")
    ]
    fractions = write(tmp_path / "a.csv", [row | {"label": f"{row['label']}.8"} for row in rows])
    assert earbone_trainer.crossval("quick", fractions, folds=2).fused["spearman"].value > 0.7
    thirds = write(tmp_path / "b.csv", [row | {"label": str((int(row["label"]) - 1) // 3)} for row in rows])
    assert len(earbone_trainer.fit("quick", thirds, models=tmp_path).manifest.model.target.labels) == 3
    assert "--set target.kind=value" in capsys.readouterr().err


def test_augmentation_is_applied_unasked_and_a_setting_with_no_effect_is_named(corpora, tmp_path, capsys):
    def expected(*settings):
        return earbone_trainer.fit(
            "quick", corpora / "cold", settings=settings, models=tmp_path
        ).manifest.probe.expected

    plain = expected()
    assert expected("augmentation={add_noise=0.5, telephone=0.5, codec=0.5}") != plain
    assert "no effect" not in capsys.readouterr().err
    assert expected("augmentation.add_noise=1", "encoders.*.examples_per_clip=0", "voice.learn=true") == plain
    said = capsys.readouterr().err
    assert "augmentation has no effect" in said and "voice.learn has no effect" in said


def test_the_time_left_follows_the_pace_of_each_kind_of_step(monkeypatch):
    clock = np.zeros(1)
    monkeypatch.setattr(time, "monotonic", clock.item)
    with RunProgress([Step("fisher", 1), Step("network", 10)] * 2) as progress:
        assert progress.state() == "Step 1 of 4, fisher."
        with next_step():
            clock += 60
        with next_step():
            clock += 300
            set_share_done(0.25)
            assert progress.state() == "Step 2 of 4, network. Roughly 36 min left of the whole run."


def test_a_missing_value_leaves_a_column_of_numbers_in_quarters():
    ages = [*map(str, range(20, 40)), "NA"]
    clips = [Item(Row("", Path(), None, cells={"age": age}), (0,), age) for age in ages]
    assert list(rows_by_column(clips, "age")) == ["20 to 24", "25 to 29", "30 to 34", "35 to 39", "(empty)"]
