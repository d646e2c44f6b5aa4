"""A bundle of three classes that may overlap, from the `events` recipe through every interface."""

import csv
import io
import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

import earbone
from earbone_trainer.augmentation.generated import coloured_noise
from earbone_trainer.commands.example_data import EVENT_MAKERS
from support import RATE, executable, json_lines, reviewing, run, server, stream, table, web, written

PLANTED = [(5, "call"), (20, "engine"), (21.5, "call"), (40, "knocks")]
NAME = "site_20240501T060000Z.wav"


def sea(planted, seed):
    rng = np.random.default_rng(seed)
    samples = coloured_noise(rng, 55 * RATE)
    for start_s, label in planted:
        sound = EVENT_MAKERS[label](rng)
        samples[int(start_s * RATE) :][: len(sound)] += 1.5 * sound
    return written(0.5 * samples / np.abs(samples).max())


@pytest.fixture(scope="module")
def models(tmp_path_factory, corpora):
    folder = tmp_path_factory.mktemp("events")
    options = ["--data", corpora / "events", "--models", folder, "--set=encoders.*.most_examples=600"]
    run("earbone-train", "fit", "events", *options)
    return folder


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / NAME
    path.write_bytes(sea(PLANTED, seed=77))
    return path


@pytest.fixture(scope="module")
def expected(models, recording):
    return earbone.load("events", models=models).predict(recording, windows=True)


@pytest.fixture(scope="module")
def client(models):
    with server(models) as client:
        yield client


def spans(events):
    return [(event.start_s, event.end_s, event.label) for event in events]


def test_each_sound_is_an_event_of_its_class_and_two_may_overlap(expected, models):
    assert sorted(event.label for event in expected.events) == sorted(label for _, label in PLANTED)
    for start_s, label in PLANTED:
        assert any(e.label == label and e.start_s <= start_s + 0.5 < e.end_s for e in expected.events)
    assert list(expected.thresholds) == list(expected.probabilities) == ["call", "engine", "knocks"]
    best = max(expected.events, key=lambda event: event.score)
    assert (expected.label, expected.score, expected.threshold) == (
        best.label,
        best.score,
        expected.thresholds[best.label],
    )
    assert all(window.score == max(window.probabilities.values()) for window in expected.windows)
    assert [notice.code for notice in expected.notices] == ["synthetic_training_data"]
    quiet = earbone.load("events", models=models).predict(io.BytesIO(sea([], seed=78)))
    assert (quiet.label, quiet.events) == ("noise", [])


def test_http_and_its_exports_with_a_threshold_for_one_class(client, recording, expected):
    def post(query):
        return client.post(f"/predict/events?{query}", content=recording.read_bytes())

    assert post("windows=true").json() == expected.model_dump()
    assert post("threshold=engine=1").json()["events"] == [
        e.model_dump() for e in expected.events if e.label != "engine"
    ]
    assert "call, engine, knocks" in post("threshold=orca=1").json()["error"]["message"]
    labels = [event.label for event in expected.events]
    assert [row["label"] for row in csv.DictReader(io.StringIO(post("format=csv").text))] == labels
    assert [
        row["Annotation"] for row in csv.DictReader(io.StringIO(post("format=raven").text), delimiter="\t")
    ] == labels
    assert [line.split("\t")[2] for line in post("format=audacity").text.splitlines()] == labels
    first = next(csv.DictReader(io.StringIO(post("format=csv&windows=true").text)))
    assert float(first["score_knocks"]) == expected.windows[0].probabilities["knocks"]
    assert client.get("/models/events").json()["bundle"]["target"]["thresholds"] == expected.thresholds
    assert {
        e["label"] for e in client.post("/predict/orca?threshold=0", content=recording.read_bytes()).json()["events"]
    } == {"orca"}


def test_the_websocket(client, recording, expected):
    pcm = soundfile.read(recording, dtype="int16")[0].tobytes()
    ready, *messages = stream(client, f"events?sample_rate={RATE}&threshold=knocks=1", [pcm, "end"])
    assert ready["thresholds"] == expected.thresholds | {"knocks": 1}
    ended = sorted((m["start_s"], m["end_s"], m["label"]) for m in messages if m["type"] == "event_end")
    assert ended == sorted(span for span in spans(expected.events) if span[2] != "knocks")
    windows = [message["probabilities"] for message in messages if message["type"] == "window"]
    assert windows == [pytest.approx(window.probabilities, abs=1e-4) for window in expected.windows]


def test_listen_saves_each_events_clip_and_alerts_on_each_classs_bout(models, recording, expected, tmp_path):
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with web(Hook) as url:
        command = [
            executable("earbone"),
            "listen",
            "events",
            "-",
            "--models",
            models,
            "--clips",
            tmp_path,
            "--webhook",
            url,
        ]
        printed = subprocess.check_output(command, input=recording.read_bytes()).decode()
    ends = [message for message in json_lines(printed) if message["type"] == "event_end"]
    clips = sorted((end["label"], soundfile.info(end["clip"]).duration) for end in ends)
    assert clips == sorted((event.label, event.end_s - event.start_s) for event in expected.events)
    assert [post["label"] for post in posts] == ["call", "engine", "knocks"]


def test_the_page_and_the_plot(page, client, recording, expected, models, tmp_path):
    page.goto(str(client.base_url))
    page.select_option("#task", "events")
    expect(page.locator("#model")).to_contain_text(expected.version)
    expect(page.locator("#choose")).to_be_enabled()
    page.set_input_files("#file", recording)
    expect(page.locator("#events button")).to_contain_text([event.label for event in expected.events])
    expect(page.locator("#legend span")).to_have_text(["call", "engine", "knocks"])
    page.select_option("#threshold-class", expected.label)
    page.locator("#threshold").press("End")
    others = [event.label for event in expected.events if event.label != expected.label]
    expect(page.locator("#events button")).to_have_count(len(others))
    expect(page.locator("#verdict")).not_to_have_text(expected.label)
    with page.expect_download() as download:
        page.click("button[value=csv]")
    direct = client.post(
        f"/predict/events?threshold={expected.label}=1&format=csv", files={"file": (NAME, recording.read_bytes())}
    )
    assert download.value.path().read_bytes() == direct.content
    printed = run("earbone", "predict", "events", recording, "--models", models, "--plot", tmp_path / "a.png").stdout
    assert len(re.findall(r"event .* (call|engine|knocks) ", printed)) == len(PLANTED)
    assert (tmp_path / "a.png").stat().st_size > 10_000


def test_scan_review_and_adapt_treat_each_class_by_itself(models, recording, expected, tmp_path):
    out = tmp_path / "out"
    run("earbone", "scan", "events", recording.parent, "--out", out, "--models", models, "--threshold=knocks=0.6")
    assert [row["label"] for row in table(out / "events.csv")] == [event.label for event in expected.events]
    counts = [("call", "2"), ("engine", "1"), ("knocks", "1")]
    assert [(row["label"], row["events"]) for row in table(out / "bouts.csv")] == counts
    assert [(row["label"], row["events"]) for row in table(out / "presence.csv")] == counts

    with reviewing(out, "--models", models) as review:
        for number in review.get("/api/queue?order=score").json()["queue"]:
            if review.get(f"/api/items/{number}").json()["label"] == "engine":
                review.post(f"/api/items/{number}", json={"verdict": "no", "tag": ""}).raise_for_status()
        assert review.get("/api/queue?order=score").json()["verdicts"] == {"no": 1}
    [row] = table(out / "review" / "labels.csv")
    assert (row["label"], row["reviewed_class"]) == ("noise", "engine")

    (tmp_path / "quiet.wav").write_bytes(sea([], seed=79))
    options = ["--data", out / "review", "--models", models, "--background", tmp_path / "quiet.wav"]
    printed = run("earbone-train", "adapt", "events", *options).stdout
    assert all(f"for {label}," in printed for label in EVENT_MAKERS)
    adapted = earbone.load("events", re.search(r"Saved .*/(\S+)", printed)[1], models=models).predict(recording)
    assert adapted.probabilities["engine"] < expected.probabilities["engine"] - 0.02
    # The call under the rejected engine was not labelled, so it is not unlearned.
    assert [e for e in adapted.events if e.label != "engine"] == [e for e in expected.events if e.label != "engine"]


def test_evaluate_gives_each_classs_figures(models, recording, expected, tmp_path):
    marks = [f"{start_s}\t{start_s + (4 if label == 'engine' else 1.2)}\t{label}\n" for start_s, label in PLANTED]
    (labels := tmp_path / NAME.replace(".wav", ".txt")).write_text("".join(marks))
    options = ["--data", labels, "--audio", recording.parent, "--models", models, "--report", tmp_path / "a.html"]
    options += ["--version", expected.version]  # another test adapts it
    figures = json.loads(run("earbone-train", "evaluate", "events", *options, "--json").stdout)
    assert figures["recordings"]["calls_found"] == figures["recordings"]["calls"] == len(PLANTED)
    recalls = {label: found["recall"]["value"] for label, found in figures["classes"].items()}
    assert recalls == dict.fromkeys(EVENT_MAKERS, 1)
    assert "Fused: knocks" in (tmp_path / "a.html").read_text()
