import os
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earbone import EarboneError
from earbone.errors import DataError
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.labels import name_rows
from earbone_trainer.corpus.layouts import read_listing
from earbone_trainer.corpus.loading import load_corpus
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.corpus.splits import by_split, make_folds, named_folds
from earbone_trainer.recipes.loading import load_recipe
from earbone_trainer.recipes.target import TargetRecipe
from support import RATE, encoded, example, noise, written

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
POD_CAST = "wav_filename\tstart_time_s\tduration_s\tlocation\tdate\tdata_source\tdata_source_id\n"


@pytest.fixture
def lay_out(tmp_path):
    """Writes texts as they are, and for each other name a different clip of noise."""

    def write(*clips, seconds=1, **texts):
        for name in clips:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(written(noise(seconds, seed=list(name.encode()))))
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return tmp_path

    return write


@pytest.fixture
def corpus_of(tmp_path_factory):
    def load(path, *settings, recipe="quick", **source):
        cache = Cache(tmp_path_factory.mktemp("cache"), 0)
        return load_corpus(load_recipe(recipe, settings), CorpusSource(path, **source), cache)

    return load


def summary(folder, **source):
    listing = read_listing(CorpusSource(folder, **source))
    rows = name_rows(listing, TargetRecipe(), plain_mark="orca", background="noise")
    assert not listing.problems
    return [(row.path.name, row.label, row.start_s, row.end_s) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "file,label,start_s,end_s\nsub/ä.wav,orca,0.25,0.75\nb.wav,noise,,\n",
        "\ufeffFile;Label;Start_s;End_s\r\nsub\\ä.wav;orca;0,25;0,75\r\nb.wav;noise;;\r\n;;;\r\n",
        "My survey\n\nlabel\tfile\tnote\tstart s\tend s\norca\tsub/ä.wav\tx, y\t.25\t.75\n\nnoise\tb.wav",
        'sep=,\r"file", "label","start_s","end_s",\r"sub/ä.wav", orca ,"0,25",0.75,\r./b.wav,noise\r',
        unicodedata.normalize(
            "NFD", "file|label|start_s|end_s\nsub/ä.wav|orca|0.25|0.75\nfile|label|start_s|end_s\nb.wav|noise||"
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(lay_out, text):
    folder = lay_out("sub/ä.wav", "b.wav", **{"labels.csv": text})
    assert summary(folder) == [("ä.wav", "orca", 0.25, 0.75), ("b.wav", "noise", 0, None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,class\na.wav,x\n", "columns file and label"),
        (b"file,label,label\na.wav,x,y\n", "more than one column named label"),
        (b'file,label\n"a.wav,x\nb.wav,y\n', "quotation marks"),
        ("file,label\nä.wav,x\n".encode("utf-16"), "not UTF-8"),
        (b"file;label;start_s\na.wav;x;1,250\n", "could mean 1250 or 1.250"),
        (b"file,label\na.wav,8,5\n", "more cells than columns"),
        (b"file,label\n", "lists no audio"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, corpus_of, content, cause):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        corpus_of(tmp_path)


def test_one_decimal_comma_settles_the_others(lay_out):
    folder = lay_out("a.wav", **{"labels.csv": "file;label;start_s;end_s\na.wav;x;0,5;1,250\n"})
    assert summary(folder) == [("a.wav", "x", 0.5, 1.25)]


def test_a_bad_first_label_is_not_taken_for_a_header(lay_out):
    listing = read_listing(CorpusSource(lay_out("a.wav", **{"a.txt": "n/a\t2\tx\n3\t4\tx\n"})))
    assert listing.problems == ["a.txt line 1: 'n/a' is not a number."]


def test_an_accent_may_be_spelt_either_way_in_an_annotation(lay_out):
    folder = lay_out(unicodedata.normalize("NFD", "ä.wav"), **{"t.tsv": f"{POD_CAST}ä.wav\t0\t0\n"})
    assert [row[1] for row in summary(folder)] == ["noise"]


def test_every_bad_row_is_listed_at_once(lay_out, corpus_of):
    rows = [
        *("a.wav,x,train,g1,", "b.wav,y,train,g2,"),
        *("absent.wav,x,train,g1,", "text.wav,x,train,g1,", "c.wav,,train,g1,", "c.wav,x,tran,g1,"),
        *("c.wav,x,train,g1,99", "twin.wav,x,devel,g3,", "b.wav,x,train,g2,", "d.wav,y,devel,g2,", "e.wav,x,,g4,"),
    ]
    texts = {"labels.csv": "\n".join(["file,label,split,group,end_s", *rows]), "text.wav": "text"}
    folder = lay_out("a.wav", "b.wav", "c.wav", "d.wav", "e.wav", **texts)
    shutil.copy(folder / "a.wav", folder / "twin.wav")
    with pytest.raises(DataError) as refusal:
        corpus_of(folder)
    by_line = {int(line.split()[2][:-1]): line for line in str(refusal.value).splitlines()[1:-1]}
    causes = [
        "Cannot read",
        "not audio",
        "no label",
        "'tran'",
        "past the end",
        "another split",
        "another label",
        "group 'g2'",
        "no split",
    ]
    assert sorted(by_line) == list(range(4, 13))
    assert all(cause in by_line[line] for line, cause in enumerate(causes, start=4))


def test_unusable_rows_are_left_out_only_on_request_and_by_name(lay_out, corpus_of, capsys):
    folder = lay_out("a.wav", "b.wav", **{"labels.csv": "file,label\na.wav,x\nb.wav,y\nabsent.wav,y"})
    assert len(corpus_of(folder, skip_unusable=True).clips) == 2
    assert "line 4: absent.wav" in capsys.readouterr().err


def test_damaged_and_changing_files_are_used_with_their_notices(lay_out, corpus_of, capsys):
    folder = lay_out("x/a.wav", "y/b.wav")
    (folder / "x" / "a.wav").write_bytes(written(noise(2))[: 44 + 2 * RATE])
    (folder / "y" / "b.wav").write_bytes(encoded(noise(2), "adts", "aac") + encoded(example(), "adts", "aac"))
    cut, joined = corpus_of(folder).clips
    assert "a.wav: The file ends" in capsys.readouterr().err
    assert (cut.duration_s, joined.duration_s) == (1, pytest.approx(17, abs=0.1))
    assert np.isnan(joined.read()[:, [RATE, 5 * RATE]]).tolist() == [[False, False], [True, False]]


def test_labels_that_differ_in_case_are_one_class_and_can_be_merged(lay_out, corpus_of, capsys):
    folder = lay_out(*"abcd", **{"labels.csv": "file,label\na,Orca\nb,orca\nc,S04\nd,ship"})
    assert corpus_of(folder).target.labels == ("Orca", "S04", "ship")
    merged = corpus_of(folder, "target.merge={orca=['s0*'], noise=['*']}", "target.positive=orca")
    assert (merged.target.labels, [clip.target for clip in merged.clips]) == (
        ("noise", "orca"),
        [(1,), (1,), (1,), (0,)],
    )
    assert "'noise' takes in: ship (1)." in capsys.readouterr().err


def test_splits_and_folds_keep_groups_and_twins_together(lay_out, corpus_of):
    names = [f"{'ab'[index % 2]}/g{index // 4}/{index}.wav" for index in range(40)]
    folder = lay_out(*names)
    shutil.copy(folder / names[0], folder / "a" / "g9" / "twin.wav")
    corpus = corpus_of(folder)
    splits = by_split(corpus.clips, corpus.target, seed=0)
    folds = make_folds(splits.train, corpus.target, 3, seed=0)
    for one, other in [(splits.train, splits.devel), *((fold.fit, fold.held_out) for fold in folds)]:
        assert not {clip.row.group for clip in one} & {clip.row.group for clip in other}
        assert not {clip.digest for clip in one} & {clip.digest for clip in other}
    assert len(splits.train) + len(splits.devel) == 41


def test_named_folds_hold_out_the_groups_that_they_name_first(lay_out, corpus_of):
    corpus = corpus_of(lay_out(*(f"{label}/{group}/1.wav" for label in "ab" for group in ("n1", "n2", "s1", "w"))))
    folds = named_folds(corpus.clips, corpus.target, [["N*"], ["*1"]])
    assert [{clip.group for clip in fold.held_out} for fold in folds] == [{"n1", "n2"}, {"s1"}]
    assert [{clip.group for clip in fold.fit} for fold in folds] == [{"s1", "w"}, {"n1", "n2", "w"}]
    with pytest.raises(DataError, match="fold 2"):
        named_folds(corpus.clips, corpus.target, [["n*"], ["east"]])


def study(lay_out, header, cells):
    """A table with a row for each of these, and a clip of its own for each row."""
    lines = [f"file,{header}", *(f"{number}.wav,{own}" for number, own in enumerate(cells))]
    return lay_out(*(f"{number}.wav" for number in range(len(cells))), **{"labels.csv": "\n".join(lines)})


@pytest.mark.parametrize("column", ["speaker", "Participant ID", "SubjectID", "spk_id"])
def test_no_speaker_is_on_both_sides_of_a_fold(lay_out, corpus_of, column):
    cells = [f"{'ab'[n % 2]},{'yes' if n % 2 else 'no'},{'Pp'[n % 2]}{n // 4}" for n in range(24)]
    corpus = corpus_of(study(lay_out, f"label,patient,{column}", cells))
    assert [clip.group for clip in corpus.clips] == [f"P{n // 4}" for n in range(24)]


@pytest.mark.parametrize(
    ("header", "more", "said"),
    [
        ("label,speaker,group", ",", "No groups are stated"),
        ("label,speaker,split", ",{split}", "'P0' is in two splits"),
    ],
)
def test_speakers_that_are_not_kept_apart_are_spoken_of(lay_out, corpus_of, capsys, header, more, said):
    cells = [f"{'ab'[n % 2]},P{n // 4}" + more.format(split="train" if n else "devel") for n in range(24)]
    corpus = corpus_of(study(lay_out, header, cells))
    assert len({clip.group for clip in corpus.clips}) == 24
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("scale", "code"),
    [("1 5 9", "-99"), ("1 5 9", "99"), ("1 5 9", "-1"), ("0 40 100", "\N{MINUS SIGN}99.00"), ("-3 0 3", "999")],
)
def test_a_code_for_a_missing_rating_is_no_part_of_the_scale(lay_out, corpus_of, scale, code):
    folder = study(lay_out, "label,split", [*(f"{label},train" for label in [*scale.split(), code]), f"{code},test"])
    with pytest.raises(DataError, match=r"1 problem:\s+labels.csv line 5: .* code for a missing value"):
        corpus_of(folder, "target.kind=value")
    corpus = corpus_of(folder, "target.kind=value", skip_unusable=True)
    assert corpus.target.score_range == tuple(map(float, scale.split()[::2]))
    assert [clip.is_labelled for clip in corpus.clips] == [True, True, True, False]


@pytest.mark.parametrize("labels", ["0 40 60 99", "-1 0 1 2", "-20 -9 -5 4", "1 5 9 99.001"])
def test_a_true_value_may_look_like_a_code(lay_out, corpus_of, labels):
    corpus = corpus_of(study(lay_out, "label", labels.split()), "target.kind=value")
    assert [clip.target for clip in corpus.clips] == [(float(label),) for label in labels.split()]


def test_it_is_said_which_of_two_numbers_scores_high(lay_out, corpus_of, capsys):
    corpus_of(study(lay_out, "label", ["1", "2"]))
    assert "probability of '1'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "table",
    [
        "file,start_s,end_s,label,verdict\na.wav,0,1,orca,confirmed\na.wav,2,3,orca,rejected\na.wav,4,5,noise,rejected",
        f"{RAVEN[:-1]}\tVerdict\n"
        + "".join(f"1\tS\t1\t{s}\t{s + 1}\t0\t9\torca\t{v}\n" for s, v in [(0, ""), (2, "rejected")]),
    ],
)
def test_an_event_that_was_rejected_is_not_learned_as_a_call(lay_out, corpus_of, table):
    folder = lay_out("a.wav", seconds=12, **{"a.txt": table})
    with pytest.raises(DataError, match=r"1 problem:\s+a.txt line 3: its verdict is 'rejected'"):
        corpus_of(folder / "a.txt", recipe="orca")


def test_a_class_may_have_a_folder_for_each_split(lay_out):
    rows = read_listing(CorpusSource(lay_out("a/testing/1.wav", "a/Train/ann/2.wav"))).rows
    assert [(row.split, row.label, row.group) for row in rows] == [("train", "a", "ann"), ("test", "a", None)]


def test_a_folder_for_each_class(lay_out):
    folder = lay_out("train/a/1.WAV", "val/b/2", "test/3.wav", "train/a/._1.WAV", **{"train/a/notes.txt": "Notes"})
    rows = read_listing(CorpusSource(folder)).rows
    assert [(row.split, row.label) for row in rows] == [("test", None), ("train", "a"), ("devel", "b")]


def test_linked_folders_are_read_once_and_under_their_own_names(lay_out):
    root = lay_out("corpus/cold/ann/1.wav", "corpus/well/cy/3.wav", "disk/bo/2.wav")
    (root / "corpus/cold/bo").symlink_to(root / "disk/bo")
    (root / "corpus/another-name").symlink_to(root / "corpus/well")
    (root / "disk/bo/loop").symlink_to(root / "corpus")
    rows = read_listing(CorpusSource(root / "corpus")).rows
    assert [(row.label, row.group) for row in rows] == [("cold", "ann"), ("cold", "bo"), ("well", "cy")]


def test_a_folder_that_cannot_be_opened_is_a_problem(lay_out, monkeypatch):
    folder = lay_out("cold/ann/1.wav", "cold/bo/2.wav")

    def scandir(path, real=os.scandir):  # permissions would not stop root
        if path == folder / "cold/bo":
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    (problem,) = read_listing(CorpusSource(folder)).problems
    assert problem.startswith(f"{folder / 'cold/bo'}: Cannot look into it: Permission denied.")


@pytest.mark.parametrize("missing", ["NA", "#N/A", "NaN"])
def test_a_missing_value_is_no_class(lay_out, missing):
    lines = ["file,label,split,reviewed_class", "a.wav,cold,train,_", "b.wav,_,train,_", "c.wav,_,test,_"]
    table = "\n".join(lines).replace(",_", f",{missing}")
    listing = read_listing(CorpusSource(lay_out(**{"labels.csv": table})))
    assert [(row.label, row.reviewed_class) for row in listing.rows] == [("cold", None), (None, None)]
    assert len(listing.problems) == 1 and "b.wav has no label" in listing.problems[0]


@pytest.mark.parametrize("recipe", ["quick", "orca", "events"])
@pytest.mark.parametrize(("start_s", "end_s"), [(10**30, 10**30), (8, 10**15)])
def test_a_mark_at_an_absurd_time_is_refused(lay_out, corpus_of, recipe, start_s, end_s):
    folder = lay_out("a.wav", "b.wav", seconds=9, **{"a.txt": f"{start_s}\t{end_s}\torca\n", "b.txt": ""})
    with pytest.raises(DataError, match="past the end"):
        corpus_of(folder, recipe=recipe)


def test_compare_2019(lay_out):
    table = "file_name,label\ntrain_1.wav,orca\ndevel_1.wav,noise\ntest_1.wav,?\n"
    folder = lay_out("wav/train_1.wav", **{"lab/DeepAL_ComParE.csv": table})
    listing = read_listing(CorpusSource(folder, audio=folder / "four"))
    assert [(row.split, row.label) for row in listing.rows] == [("train", "orca"), ("devel", "noise"), ("test", None)]
    assert listing.rows[0].path == folder / "four" / "train_1.wav"
    lay_out(**{"lab/labels_confidential.csv": table.replace("?", "orca")})
    assert summary(folder)[2][:2] == ("test_1.wav", "orca")


def test_compare_2017_finds_its_test_files_in_the_folder(lay_out):
    table = "file_name\tCold (upper respiratory tract infection)\ntrain_1.wav\tC\ndevel_1.wav\tNC\n"
    folder = lay_out("wav/test_1.wav", **{"lab/ComParE2017_Cold.tsv": table})
    assert [row[:2] for row in summary(folder)] == [("train_1.wav", "C"), ("devel_1.wav", "NC"), ("test_1.wav", None)]


def test_coswara(lay_out):
    clips = [
        f"Extracted_data/{day}/{name}.wav"
        for day in ("20200413/p1", "20220116/p2")
        for name in ("counting-fast", "vowel-a")
    ]
    folder = lay_out(*clips, **{"combined_data.csv": "id,covid_status,cold\np1,healthy,\np2,positive_mild,True\n"})
    rows = read_listing(CorpusSource(folder)).rows
    assert [(row.path.stem, row.label, row.group, row.cohort) for row in rows] == [
        ("counting-fast", "no_cold", "p1", "2020"),
        ("counting-fast", "cold", "p2", "2022"),
    ]
    assert [row[0] for row in summary(folder, recordings="vowel-*")] == ["vowel-a.wav"] * 2


@pytest.mark.parametrize(
    "texts",
    [
        {
            "a.1.Table.1.selections.txt": f"{RAVEN}1\tWaveform 1\t1\t2\t4\t0\t99\n1\tSpectrogram 1\t1\t2\t4\t0\t99\torca\n",
            "b.Table.1.selections.txt": RAVEN,
        },
        {
            "all.txt": "Species\tFILE OFFSET (S)\tBegin Path\tEnd Time (s)\tBegin Time (s)\t\norca\t2,0\tC:\\x\\a.1.wav\t14\t12\n",
            "b.txt": RAVEN,
        },
        {"a.1.txt": "2.000000\t4.000000\torca\n\\\t100.0\t4000.0\n", "b.txt": ""},
        {"a.1.txt": '"2.0"\t"4.0"\t"orca"\r\n', "b.txt": ""},
        {"a.1.txt": "start\tend\ttext\n2,0\t4,0\n", "b.txt": ""},
        {"train.tsv": f"{POD_CAST}a.1.wav\t2\t2\tlab\t2019-07-05\tx\tid1\nb.wav\t0\t0\tlab\t2019-07-06\tx\tid2\n"},
        {"train.tsv": "filename\tstart\tduration_s\tlabel\na.1.wav\t2\t2\torca\nb.wav\t0\t0\t\n"},
    ],
)
def test_annotations_give_their_marks_and_the_background_around_them(lay_out, texts):
    assert summary(lay_out("a.1.wav", "b.wav", "unreviewed.wav", **texts)) == [
        ("a.1.wav", "orca", 2, 4),
        ("a.1.wav", "noise", 0, 1.5),
        ("a.1.wav", "noise", 4.5, None),
        ("b.wav", "noise", 0, None),
    ]


def test_marks_become_the_right_samples(lay_out, corpus_of):
    corpus = corpus_of(lay_out("a.wav", seconds=30, **{"a.txt": "29.9\t29.9\tcall\n2\t4\tcall\n"}))
    spans = [(clip.row.label, clip.first_frame / RATE, clip.duration_s) for clip in corpus.clips]
    assert spans[:2] == [("call", 29.65, 0.35), ("call", 2, 2)]
    assert all(
        label == "noise" and (start + length <= 1.5 or 4.5 <= start <= 29.15 - length)
        for label, start, length in spans[2:]
    )
    assert sum(length for *_, length in spans[2:]) > 23
    np.testing.assert_allclose(
        corpus.clips[1].read()[0], noise(30, seed=list(b"a.wav"))[2 * RATE : 4 * RATE], atol=1e-4
    )


def labelled_spans(corpus, label):
    """Start, end and the encoded label of each clip that is labelled so, with "?" for what is unknown."""
    return [
        (
            clip.first_frame / RATE,
            (clip.first_frame + clip.frames) / RATE,
            "".join("?" if np.isnan(x) else str(int(x)) for x in clip.target),
        )
        for clip in corpus.clips
        if clip.row.label == label
    ]


def test_marks_that_overlap_give_clips_of_several_classes(lay_out, corpus_of):
    marks = "10\t24\tship\n12\t13\twhale\n40\t41\twhale\n50\t52\tbackground\n"
    corpus = corpus_of(lay_out("a.wav", seconds=60, **{"a.txt": marks}), recipe="events")
    assert (corpus.target.labels, corpus.target.background) == (("ship", "whale"), "noise")
    # Each window of 3 s in a clip holds a second of its mark, or half of it. Only some of the ship's have the whale.
    assert labelled_spans(corpus, "ship") == [(8, 17, "1?"), (17, 26, "10")]
    assert labelled_spans(corpus, "whale") == [(9.5, 15.5, "11"), (37.5, 43.5, "01")]
    assert labelled_spans(corpus, "noise")[:3] == [(48, 54, "00"), (0, 9, "00"), (24.5, 30.5, "00")]


def test_a_review_of_one_class_says_nothing_of_the_others(lay_out, corpus_of):
    rows = "file,label,reviewed_class\na,ship,ship\nb,noise,ship\nc,whale,\nc,ship,\nd,noise,"
    folder = lay_out(*"abcd", **{"labels.csv": rows})
    corpus = corpus_of(folder, recipe="events")
    assert [span[2] for label in ("ship", "noise") for span in labelled_spans(corpus, label)] == [
        "1?",
        "11",
        "0?",
        "00",
    ]
    with pytest.raises(DataError, match="line 3: it says only that there is no 'ship'"):
        corpus_of(folder)


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        ("2\t3\tship\n5\t6\n", "line 2: the mark has no label"),
        ("0\t9\tship\n", "audio without them"),
        ("2\t3\tnoise\n", "nothing to find"),
    ],
)
def test_events_that_cannot_be_learned_are_refused(lay_out, corpus_of, marks, cause):
    with pytest.raises(DataError, match=cause):
        corpus_of(lay_out("a.wav", seconds=9, **{"a.txt": marks}), recipe="events")


def test_one_long_recording_is_enough_to_fold(lay_out, corpus_of, capsys):
    marks = "".join(f"{at}\t{at + 1}\t{'ab'[at // 10 % 2]}\n" for at in range(4, 120, 10))
    corpus = corpus_of(lay_out("a.wav", seconds=120, **{"a.txt": marks}), recipe="events")
    assert "stretches of 10 s are held out" in capsys.readouterr().err
    assert len(make_folds(by_split(corpus.clips, corpus.target, seed=0).train, corpus.target, 3, seed=0)) == 3


CELLS = st.sampled_from(
    ["", "0", "1.5", "2,5", "-1", "1e999", "1e30", "nan", "a.wav", "C:\\a.wav", '"', "\\", "\0"]
) | st.text(max_size=4)


@settings(max_examples=200)
@given(
    header=st.sampled_from(
        [
            "",
            RAVEN,
            POD_CAST,
            "Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\n",
            "file\tlabel\tstart_s\tend_s\n",
        ]
    ),
    rows=st.lists(st.lists(CELLS, max_size=8), max_size=4),
)
def test_any_annotation_gives_a_corpus_or_our_own_error(lay_out, corpus_of, header, rows):
    folder = lay_out("a.wav", seconds=4, **{"a.txt": header + "\n".join(map("\t".join, rows))})
    try:
        corpus = corpus_of(folder / "a.txt")
    except EarboneError as error:
        assert error.message
    else:
        assert all(0 < clip.first_frame + clip.frames <= 4 * RATE for clip in corpus.clips)
