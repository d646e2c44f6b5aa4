import csv
import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import psutil
import pytest
import schemathesis
from hypothesis import given, settings

from earbone.result import Result
from support import EXAMPLE, FIRST_ORCA, RATE, eventually, example, json_lines, noise, run, server, written

AUDIO = EXAMPLE.read_bytes()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with server(tmp_path_factory.mktemp("models")) as client:
        yield client


def refusal(response):
    assert set(response.json()["error"]) == {"code", "message"}
    return response.status_code, response.json()["error"]["code"]


def begin_upload(client, length, body=b"", headers=""):
    """A request that has sent only this much of its body."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)
    head = f"POST /predict/orca HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n{headers}\r\n"
    connection.sendall(head.encode() + body)
    return connection


def metric(client, name):
    return sum(float(line.split()[-1]) for line in client.get("/metrics").text.splitlines() if line.startswith(name))


def test_every_interface_gives_the_same_result(client, orca):
    expected = orca.predict(EXAMPLE, windows=True).model_dump()
    (printed,) = json_lines(run("earbone", "predict", "orca", EXAMPLE, "--format=json", "--windows").stdout)
    assert printed.pop("file") == str(EXAMPLE)
    bodies = [
        {"files": {"file": ("no extension", AUDIO)}},
        {"content": AUDIO},
        {"content": AUDIO, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": (AUDIO[start : start + 999] for start in range(0, len(AUDIO), 999))},
    ]
    for result in (printed, *(client.post("/predict/orca?windows=true", **body).json() for body in bodies)):
        assert result == expected


def test_the_result_has_the_contracts_fields(client):
    result = client.post("/predict/orca?threshold=1", content=AUDIO).json()
    assert list(result) == [
        *("task", "version", "score", "label", "threshold", "subsystems", "channels", "events", "audio", "notices")
    ]
    assert (result["label"], result["events"], result["threshold"]) == ("noise", [], 1)
    assert result["audio"] == {"duration_s": 15, "analysed_s": 15, "sample_rate": 16_000, "channels": 2}


def test_status_routes(client, orca):
    version = orca.manifest.version
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/ready").json() == {"status": "ready", "tasks": {"orca": version}}
    (task,) = client.get("/models").json()["tasks"]
    assert task == client.get("/models/orca").json()
    assert (task["active"], task["versions"], task["failure"]) == (version, [version, FIRST_ORCA], None)
    assert set(task["bundle"]["subsystems"]) == {"logmel-resnet-svm", "mfcc-fisher-svm"}
    assert "Non-commercial" in task["bundle"]["terms"]


@pytest.mark.parametrize(
    ("route", "body", "expected"),
    [
        ("/predict/whale", {"content": AUDIO}, (404, "no_such_task")),
        ("/predict/orca?version=none", {"content": AUDIO}, (404, "no_such_version")),
        ("/predict/orca?threshold=2", {"content": AUDIO}, (422, "invalid_parameter")),
        ("/predict/orca?treshold=0.9", {"content": AUDIO}, (422, "invalid_parameter")),
        ("/predict/orca?threshold=nan", {"content": AUDIO}, (422, "invalid_parameter")),
        ("/predict/orca?format=xml", {"content": AUDIO}, (422, "invalid_parameter")),
        ("/predict/orca", {}, (422, "empty_file")),
        ("/predict/orca", {"content": b"no audio here"}, (415, "unsupported_format")),
        ("/predict/orca", {"content": written(np.zeros(8000))}, (422, "nothing_to_analyse")),
        ("/predict/orca", {"files": {"audio": AUDIO}}, (422, "invalid_form")),
        ("/predict/orca", {"files": [("file", AUDIO)] * 2}, (422, "invalid_form")),
        ("/predict/orca", {"files": {"file": AUDIO}, "data": {"threshold": "0.1"}}, (422, "invalid_form")),
        ("/predict/orca", {"content": b"x", "headers": {"content-type": "multipart/form-data"}}, (422, "invalid_form")),
        (
            "/predict/orca",
            {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            (422, "invalid_form"),
        ),
        ("/nowhere", {}, (404, "not_found")),
        ("/health", {}, (405, "method_not_allowed")),
    ],
)
def test_errors_follow_the_contract(client, route, body, expected):
    assert refusal(client.post(route, **body)) == expected


def test_a_task_with_no_bundle_gives_the_command_to_train_one(client):
    for response in (client.post("/predict/cold", content=AUDIO), client.get("/models/cold")):
        assert response.status_code == 404
        assert "earbone-train fit cold --data PATH" in response.json()["error"]["message"]


def test_a_file_name_stays_text_in_csv(client):
    response = client.post("/predict/orca?format=csv", files={"file": ("=1+1,x.flac", AUDIO)})
    (row,) = csv.DictReader(io.StringIO(response.text))
    assert (row["file"], row["channel"], row["label"]) == ("./=1+1,x.flac", "2", "orca")


def test_the_service_keeps_to_its_openapi_document(client):
    document = client.get("/openapi.json").json()
    Result.model_validate(
        document["paths"]["/predict/{task}"]["post"]["responses"]["200"]["content"]["application/json"]["example"]
    )
    schema, checks = schemathesis.openapi.from_dict(document), schemathesis.checks
    wanted = [
        checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]

    @settings(max_examples=150)
    @given(case=schema.as_strategy() | schema.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE))
    def conforms(case):
        case.call_and_validate(base_url=str(client.base_url), checks=wanted)

    conforms()
    schema["/predict/{task}"]["POST"].validate_response(client.post("/predict/orca?windows=true", content=AUDIO))


def test_limits_are_kept(tmp_path):
    limits = {"max_upload_bytes": 400_000, "max_duration_s": 20, "max_channels": 2, "max_sample_rate": 48_000}
    with server(tmp_path, upload_timeout_s=0.5, **limits) as client:
        for body, code in [
            (iter([bytes(300_000)] * 2), "too_large"),
            (written(np.zeros(3600 * 1000, np.int16), 1000, "FLAC"), "too_long"),
            (written(np.stack([noise(1)] * 3)), "too_many_channels"),
            (written(noise(1), 96_000), "sample_rate_too_high"),
        ]:
            assert refusal(client.post("/predict/orca", content=body)) == (413, code)
        with begin_upload(client, 10**12) as unsent, begin_upload(client, 1000, b"RIFF") as stalled:
            assert unsent.recv(12) == b"HTTP/1.1 413"
            assert stalled.recv(12) == b"HTTP/1.1 408"


def test_the_key_is_checked_before_the_body_and_nothing_private_is_logged(tmp_path):
    with (tmp_path / "log").open("w") as log, server(tmp_path, log, api_key="open sesame") as client:
        with begin_upload(client, 10**6) as unsent:
            assert unsent.recv(12) == b"HTTP/1.1 401"
        assert refusal(client.get("/models", headers={"X-API-Key": b"wr\xf6ng"})) == (401, "unauthorised")
        assert client.get("/ready").is_success
        assert client.get("/metrics", headers={"X-API-Key": "open sesame"}).is_success
        headers = {"Authorization": "Bearer open sesame", "X-Request-ID": "mine-1"}
        response = client.post("/predict/orca", files={"file": ("private-name.flac", AUDIO)}, headers=headers)
        assert (response.status_code, response.headers["x-request-id"]) == (200, "mine-1")
    text = (tmp_path / "log").read_text()
    assert [line["status"] for line in json_lines(text) if line.get("request_id") == "mine-1"] == [200]
    assert "private-name" not in text and "sesame" not in text


def test_a_full_queue_says_to_come_back_and_a_client_that_leaves_frees_its_place(tmp_path):
    days = written(noise(20_000, 200), 200, "FLAC")
    with server(tmp_path, workers=1, queue=0) as client:
        with begin_upload(client, len(days), days):
            eventually(lambda: metric(client, "earbone_requests_admitted") == 1)
            busy = client.post("/predict/orca", content=AUDIO)
            assert (*refusal(busy), busy.headers["retry-after"]) == (503, "busy", "1")
        eventually(lambda: metric(client, "earbone_requests_admitted") == 0)
        assert client.post("/predict/orca", content=AUDIO).is_success
        assert metric(client, "earbone_audio_seconds_total") == 15


def test_sigterm_lets_a_request_finish(tmp_path):
    with server(tmp_path) as client, begin_upload(client, len(AUDIO), AUDIO[:100]) as connection:
        eventually(lambda: metric(client, "earbone_requests_admitted") == 1)
        client.process.terminate()
        connection.sendall(AUDIO[100:])
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert client.process.wait(60) in (0, -15)


def test_switching_versions_fails_no_request(orca, store, add_version):
    add_version("v2")
    seen, stop = [], threading.Event()
    with server(store.root) as client, ThreadPoolExecutor(1) as pool:

        def post():
            while not stop.is_set() and len(seen) < 5000:
                seen.append(client.post("/predict/orca", content=AUDIO).json()["version"])

        posting = pool.submit(post)
        eventually(lambda: seen)
        run("earbone", "models", "use", "orca", "v2", "--models", store.root)
        eventually(lambda: seen[-1] == "v2" or posting.done())
        stop.set()
        posting.result()
    assert list(dict.fromkeys(seen)) == [orca.manifest.version, "v2"]


def test_short_clips_at_once_are_scored_by_further_processes_with_the_same_answers(orca, store, add_version):
    add_version("v2")
    clip = written(example()[1, 4 * RATE : 9 * RATE])
    expected = orca.predict(io.BytesIO(clip), threshold=0.6, windows=True).model_dump()
    with server(store.root, workers=2) as client, ThreadPoolExecutor(4) as pool:
        answers = []

        def ask(body):
            return client.post("/predict/orca?threshold=0.6&windows=true", content=body)

        def helpers_after_a_crowd():
            answers.extend(response.json() for response in pool.map(ask, [clip] * 20))
            children = psutil.Process(client.process.pid).children()
            return [child for child in children if "spawn_main" in str(child.as_dict(["cmdline"]))]

        def waits_for_a_helper():
            """If it does, the helper dies in the middle of that request."""
            for helper in helpers:
                helper.suspend()
            asking = pool.submit(ask, clip)
            waits = bool(wait([asking], timeout=2).not_done)
            for helper in helpers:
                helper.kill() if waits else helper.resume()
            answers.append(asking.result().json())
            return waits

        eventually(lambda: len(helpers_after_a_crowd()) == 2)
        helpers = helpers_after_a_crowd()
        eventually(waits_for_a_helper)
        eventually(lambda: set(helpers_after_a_crowd()) - set(helpers))
        helpers = helpers_after_a_crowd()
        assert refusal(ask(b"text")) == (415, "unsupported_format")
        assert all(answer == expected for answer in answers)
        assert metric(client, "earbone_audio_seconds_total") == 5 * len(answers)

        run("earbone", "models", "use", "orca", "v2", "--models", store.root)
        assert {response.json()["version"] for response in pool.map(ask, [clip] * 20)} == {"v2"}
        client.process.kill()
        eventually(lambda: not any(own.is_running() and own.status() != psutil.STATUS_ZOMBIE for own in helpers))


def test_a_half_copied_bundle_never_replaces_a_good_one(orca, store, add_version, tmp_path):
    graph = next(add_version("v2").glob("*.onnx"))
    whole = graph.read_bytes()
    graph.write_bytes(whole[:1000])
    with server(store.root) as client:
        (store.root / "orca" / "ACTIVE").write_text("v2\r\n")
        assert client.post("/predict/orca", content=AUDIO).json()["version"] == orca.manifest.version
        assert "orca/v2 is damaged" in client.get("/models/orca").json()["failure"]["message"]
        assert refusal(client.post("/predict/orca?version=v2", content=AUDIO)) == (503, "bundle_damaged")
        assert client.get("/ready").is_success
        with server(store.root) as started_with_it:
            assert refusal(started_with_it.get("/ready")) == (503, "bundle_damaged")
        graph.write_bytes(whole)
        assert client.post("/predict/orca", content=AUDIO).json()["version"] == "v2"
