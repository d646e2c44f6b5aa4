"""Labels and annotations are read rightly, or refused with the cause. None is guessed."""

import numpy as np
import pytest

import earbone_trainer
from earbone import DataError
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.loading import load_corpus
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.recipes.loading import load_recipe
from support import EXAMPLE, RATE, noise, written

TIMES = "Begin Time (s)\tEnd Time (s)"


@pytest.fixture
def folder(tmp_path):
    """Writes each text, and for each number that many seconds of stereo noise."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "data" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, int):
                content = written(noise(2 * content, seed=list(name.encode())).reshape(2, -1))
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "data"

    return write


def rows_of(path, **options):
    listing = read_listing(CorpusSource(path, **options))
    root = path if path.is_dir() else path.parent
    return [
        (str(row.path.relative_to(root)), "gap" if row.is_gap else row.label, row.start_s, row.end_s)
        for row in listing.rows
    ]


def marks_of(path, **options):
    return [row for row in rows_of(path, **options) if row[1] != "gap"]


def corpus_of(path, *settings):
    return load_corpus(load_recipe("quick", settings), CorpusSource(path), Cache(path.with_name("cache"), 0))


def test_a_raven_column_of_the_users_own_is_not_passed_over(folder):
    data = folder({"a.wav": 9, "a.txt": f"{TIMES}\tPeak Power (dB FS)\tTags\n1\t2\t-30\torca\n4\t5\t-20\tboat\n"})
    with pytest.raises(DataError, match=r"text under Tags\. .*--label-column"):
        rows_of(data, skip_unusable=True)
    assert marks_of(data, label_column="tags") == [("a.wav", "orca", 1, 2), ("a.wav", "boat", 4, 5)]
    assert marks_of(data, label_column="none") == [("a.wav", None, 1, 2), ("a.wav", None, 4, 5)]
    with pytest.raises(DataError, match="no column 'Tag'"):
        rows_of(data, label_column="Tag")


def test_quotation_marks_and_repeated_columns_in_raven_are_no_fault(folder):
    lines = [f"Channel\t{TIMES}\tNotes\tAnnotation\tchannel", '1\t1\t2\t"loud\torca\tL', '1\t4\t5\tfaint"\t"S1, S2"\tR']
    data = folder({"a.wav": 9, "a.txt": "\n".join(lines)})
    assert marks_of(data) == [("a.wav", "orca", 1, 2), ("a.wav", "S1, S2", 4, 5)]


def test_a_mark_is_of_its_own_channel(folder):
    data = folder({"a.wav": 9, "a.txt": f"Channel\t{TIMES}\tAnnotation\n2\t1\t2\torca\n"})
    mark, *background = corpus_of(data).clips
    assert (mark.live_channels, background[0].live_channels) == ((1,), (0, 1))
    assert np.isnan(mark.read()).all(axis=1).tolist() == [True, False]
    folder({"a.txt": f"Channel\t{TIMES}\tAnnotation\n3\t1\t2\torca\n"})
    with pytest.raises(DataError, match=r"on channel 3, and a\.wav has 2"):
        corpus_of(data)


@pytest.mark.parametrize("end_file", ["End File", "Other File"])
def test_a_mark_runs_on_into_the_next_file(folder, end_file):
    lines = [f"{TIMES}\tBegin File\t{end_file}\tFile Offset (s)\tAnnotation"]
    lines += ["8\t11\ta.wav\tb.wav\t8\torca", "14\t15\tb.wav\tb.wav\t5\torca"]
    rows = rows_of(folder({"a.wav": 9, "b.wav": 9, "all.txt": "\n".join(lines)}))
    assert rows[:3] == [("a.wav", "orca", 8, 9), ("b.wav", "orca", 0, 2), ("b.wav", "orca", 5, 6)]
    assert [row[2:] for row in rows if row[:2] == ("b.wav", "gap")] == [(2.5, 4.5), (6.5, None)]


def test_recordings_of_one_name_are_told_apart_by_their_folders(folder):
    lines = [f"{TIMES}\tBegin Path\tFile Offset (s)", "1\t2\tD:\\North\\a.wav\t1", "13\t14\tD:\\South\\a.wav\t4"]
    data = folder({"north/a.wav": 9, "north/all.txt": "\n".join(lines)})
    with pytest.raises(DataError, match=r"names a\.wav in both"):
        rows_of(data)
    folder({"south/a.wav": 9})
    assert marks_of(data) == [("north/a.wav", None, 1, 2), ("south/a.wav", None, 4, 5)]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("start,end", "1,3"),
        ("Start Time (s),End Time (s)", "1,3"),
        ("onset,offset", "1,3"),
        ("begin_sec,duration", "1,2"),
        ("start_s,end_s,start_ms", "1,3,7"),
        ("t_start,t_stop,start_time,offset_s", "1,3,2024-05-01 06:30,99"),
    ],
)
def test_spans_under_other_usual_names(folder, columns, cells):
    data = folder({"a.wav": 9, "labels.csv": f"file,label,{columns}\na.wav,orca,{cells}"})
    assert rows_of(data) == [("a.wav", "orca", 1, 3)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("start_ms,end_ms", "Add a column start_s"), ("start,onset", "start and onset"), ("offset,duration", "cut from")],
)
def test_spans_that_could_mean_two_things_are_refused(folder, columns, cause):
    with pytest.raises(DataError, match=cause):
        rows_of(folder({"a.wav": 9, "labels.csv": f"file,label,{columns}\na.wav,orca,1,3"}))


def test_notes_beside_class_folders_are_passed_over(folder):
    clips = {f"{label}/{label}{number}.wav": 1 for label in ("noise", "orca") for number in range(2)}
    notes = {"notes.txt": "9 \N{DEGREE SIGN}C".encode("cp1252"), "depths.tsv": "1\t20\n2\t21\n", "orca/orca0.txt": ""}
    assert [row[1] for row in rows_of(folder(clips | notes))] == ["noise", "noise", "orca", "orca"]
    data = folder({"orca/orca0.txt": "0\t1\tS1\n", "depths.tsv": ""})
    with pytest.raises(DataError, match="could be a folder for each class"):
        rows_of(data)
    assert marks_of(data, audio=data) == [("orca/orca0.wav", "S1", 0, 1)]


def test_annotations_in_another_encoding_are_not_taken_for_notes(folder):
    with pytest.raises(DataError, match=r"b\.txt is not UTF-8"):
        rows_of(folder({"a.wav": 3, "b.wav": 3, "a.txt": "1\t2\n", "b.txt": "1\t2\n".encode("utf-16")}))


def test_a_row_that_is_skipped_does_not_become_background(folder):
    data = folder({"a.wav": 9, "b.wav": 9, "a.txt": "1\t2\torca\n4\t5x\torca\n", "b.txt": ""})
    assert rows_of(data) == [("a.wav", "orca", 1, 2), ("b.wav", "gap", 0, None)]


def test_ketos_and_unmarked_audio_that_is_unknown(folder):
    data = folder({"a.wav": 9, "t.csv": "filename,start,end,label\na.wav,1,2,KW\n"})
    assert [row[1] for row in rows_of(data / "t.csv")] == ["KW", "gap", "gap"]
    assert rows_of(data / "t.csv", unmarked="unknown") == [("a.wav", "KW", 1, 2)]


def test_dclde_gives_its_certain_marks_and_no_background(folder):
    lines = [
        '"","Soundfile","FileBeginSec","FileEndSec","UTC","ClassSpecies","KW_certain","Provider","AnnotationLevel"',
        '"1","a.wav",1,2,2019-07-05 06:00:01,"KW",1,"ONC","Call"',
        '"2","a.wav",4,5,2019-07-05 06:00:04,"KW",0,"ONC","Call"',
        '"2","a.wav",7,8,2019-07-05 06:00:07,"KW",0.0,"ONC","Call"',
        '"3","b.wav",0,0,2019-07-06 06:00:00,"AB",NA,"OrcaSound","File"',
    ]
    data = folder({"onc/a.wav": 9, "orcasound/b.wav": 9, "Annotations.csv": "\n".join(lines)})
    clips = corpus_of(data, 'target.merge={orca=["KW"], noise=["*"]}').clips
    assert [(clip.row.label, clip.first_frame / RATE, clip.duration_s, clip.group) for clip in clips] == [
        ("orca", 1, 1, "onc 2019-07-05"),
        ("noise", 0, 9, "orcasound 2019-07-06"),
    ]


def test_labels_that_a_bundle_lacks_are_merged_and_never_skipped(folder):
    rows = [f"{EXAMPLE},{label},{start},{start + 3}" for label, start in (("SRKWs", 5), ("HW", 0), ("HW", 11))]
    data = folder({"labels.csv": "\n".join(["file,label,start_s,end_s", *rows])})
    with pytest.raises(DataError, match=r"also has: HW \(2\), SRKWs \(1\)\. .*target\.merge"):
        earbone_trainer.evaluate("orca", CorpusSource(data, skip_unusable=True))
    measured = earbone_trainer.evaluate("orca", data, settings='target.merge={orca=["SRKW*"], noise=["*"]}')
    assert (measured.clips, measured.fused["auc"].value) == (3, 1)


def test_a_fault_that_repeats_is_said_once(folder):
    rows = ["file,label,split", "a.wav,x,train", "b.wav,y,train", *["a.wav,x,tran"] * 80]
    with pytest.raises(DataError, match="line 6 and 77 more: the split 'tran'") as refusal:
        corpus_of(folder({"a.wav": 1, "b.wav": 1, "labels.csv": "\n".join(rows)}))
    assert len(refusal.value.message.splitlines()) == 3


@pytest.mark.parametrize(("groups", "cause"), [(("", ""), "is a group unless"), (("g1", "g2"), "span overlaps")])
def test_one_stretch_of_audio_is_never_in_two_splits(folder, groups, cause):
    rows = [f"a.wav,x,train,{groups[0]},0,4", "b.wav,y,train,,0,4", f"a.wav,y,devel,{groups[1]},3,7"]
    data = folder({"a.wav": 9, "b.wav": 9, "labels.csv": "\n".join(["file,label,split,group,start_s,end_s", *rows])})
    with pytest.raises(DataError, match=cause):
        corpus_of(data)
