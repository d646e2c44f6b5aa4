"""`predict` and `embed` on a study's folders and table."""

import csv
import io
import shutil

import numpy as np
import pytest

import earbone
import earbone_trainer
from support import EXAMPLE, json_lines, run


@pytest.fixture(scope="module")
def models(corpora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    earbone_trainer.fit("quick", corpora / "cold", task="cold", models=folder)
    return folder


@pytest.fixture(scope="module")
def cold(models):
    return earbone.load("cold", models=models)


@pytest.fixture
def study(corpora, tmp_path):
    (tmp_path / "audio" / "week 2").mkdir(parents=True)
    shutil.copy(corpora / "cold/audio/synthetic_0_0.wav", tmp_path / "audio/a.wav")
    shutil.copy(corpora / "cold/audio/synthetic_0_1.wav", tmp_path / "audio/week 2/b.wav")
    (tmp_path / "audio/broken.wav").write_text("no audio")
    (tmp_path / "audio/notes.txt").write_text("no audio")
    return tmp_path


def predicted(models, folder, *arguments, status=0):
    done = run("earbone", "predict", "cold", *arguments, "--format=csv", "--models", models, cwd=folder, status=status)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_a_folder_gives_a_row_for_each_recording_refused_or_not(models, cold, study):
    first, broken, second = predicted(models, study, "audio", status=1)
    result = cold.predict(study / "audio/week 2/b.wav")
    assert second == {
        "file": "audio/week 2/b.wav",
        "score": str(result.score),
        "label": "cold",
        "version": cold.manifest.version,
        "speech_s": "",
        "score_mfcc-fisher-svm": str(result.subsystems["mfcc-fisher-svm"].score),
        "notices": "synthetic_training_data",
        "error": "",
    }
    assert first["label"] == "no_cold"
    assert (broken["file"], broken["score"]) == ("audio/broken.wav", "") and broken["error"]


def test_a_tables_own_columns_pass_through_as_text(models, study):
    rows = "ID;File;label;Note\r\n007;audio\\week 2\\b.wav;C;=1+1\r\n008;audio/lost.wav;NC;süß\r\n"
    (study / "study.csv").write_text(rows, encoding="utf-8-sig", newline="")
    found, lost = predicted(models, study, "--table=study.csv", status=1)
    assert (found["ID"], found["label"], found["table_label"], found["Note"]) == ("007", "cold", "C", "'=1+1")
    assert (lost["ID"], lost["Note"], lost["score"]) == ("008", "süß", "") and lost["error"]
    done = run(
        "earbone", "predict", "cold", "--table=study.csv", "--format=json", "--models", models, cwd=study, status=1
    )
    assert json_lines(done.stdout)[0]["table"] == {"ID": "007", "label": "C", "Note": "=1+1"}


def test_a_table_may_name_files_of_a_folder_by_their_last_part(models, study):
    (study / "audio/broken.wav").unlink()
    (study / "study.csv").write_text("file,age\nb.wav,40\n")
    rows = predicted(models, study, "audio", "--table=study.csv")
    assert [(row["file"], row["age"]) for row in rows] == [("audio/week 2/b.wav", "40"), ("audio/a.wav", "")]
    shutil.copy(study / "audio/a.wav", study / "audio/b.wav")
    done = run("earbone", "predict", "cold", "audio", "--table=study.csv", "--models", models, cwd=study, status=1)
    assert "'b.wav' could be" in done.stderr


def test_a_tables_spans_are_scored_alone_with_the_files_times(tmp_path, orca):
    (tmp_path / "study.csv").write_text(f"file,start_s,end_s,part\n{EXAMPLE},0,4,quiet\n{EXAMPLE},4,10,call\n")
    done = run("earbone", "predict", "orca", "--table", tmp_path / "study.csv", "--format=json")
    quiet, call = json_lines(done.stdout)
    assert (quiet["events"], quiet["audio"]["duration_s"]) == ([], 4)
    assert 4 <= call["events"][0]["start_s"] <= 6 and call["events"][0]["end_s"] >= 7.5


def test_embeddings_are_what_the_back_end_scores(models, cold, study):
    run("earbone", "embed", "cold", "audio", "--out=clips.npz", "--models", models, cwd=study, status=1)
    saved = np.load(study / "clips.npz")
    assert saved["file"].tolist() == ["audio/a.wav", "audio/week 2/b.wav"]
    assert saved["version"] == cold.manifest.version
    for file, embedding in zip(saved["file"], saved["embedding_mfcc-fisher"], strict=True):
        np.testing.assert_allclose(embedding, cold.embed(study / file).clip["mfcc-fisher"], atol=1e-6)
    back_end = cold.manifest.model.subsystems["mfcc-fisher-svm"].back_end
    healthy, ill = saved["embedding_mfcc-fisher"] @ back_end.weights + back_end.bias
    assert healthy < 0 < ill


def test_window_embeddings_have_the_scorers_windows_on_each_channel(tmp_path, orca):
    run("earbone", "embed", "orca", EXAMPLE, "--windows", "--out", tmp_path / "windows.npz")
    saved = np.load(tmp_path / "windows.npz")
    starts = [window.start_s for window in orca.predict(EXAMPLE, windows=True).windows]
    assert saved["start_s"].tolist() == 2 * starts
    assert saved["channel"].tolist() == [1] * len(starts) + [2] * len(starts)
    assert len(saved["embedding_resnet"]) == 2 * len(starts)
