"""Nobody can tie the service up, or use it from another site's page."""

import os
import resource
import socket
import time
from contextlib import ExitStack

import pytest
from websockets import InvalidStatus
from websockets.sync.client import connect

from support import EXAMPLE, eventually, noise, run, server, stream, written

UPLOAD = b"POST /predict/orca HTTP/1.1\r\nHost: a\r\nContent-Length: 99999\r\n\r\nR"


def opened(client, content):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    connection.sendall(content)
    return connection


def test_a_trickle_gives_up_its_place_and_an_unfinished_upload_is_told_of_the_shutdown(tmp_path):
    with server(tmp_path, workers=1, queue=1, shutdown_timeout_s=1) as client, ExitStack() as stack:
        slow = [stack.enter_context(opened(client, UPLOAD + b"I" * size)) for size in (0, 9)]
        eventually(lambda: "earbone_requests_admitted 2" in client.get("/metrics").text)
        eventually(lambda: client.post("/predict/orca", content=written(noise(0.2))).is_success, 10)
        assert b" 408 " in slow[0].recv(999)
        client.process.terminate()
        assert b'"shutting_down"' in slow[1].makefile("rb").read()


def test_a_header_that_never_ends_and_empty_frames_are_cut_off(tmp_path):
    with server(tmp_path, upload_timeout_s=1) as client, opened(client, b"GET /health HTTP/1.1\r\nX: ") as unfinished:
        with connect(f"ws://127.0.0.1:{client.base_url.port}/stream/orca?sample_rate=8000", proxy=None) as idle:
            idle.recv()
            for _ in range(3):
                idle.send(b"")
                time.sleep(0.25)
            assert "upload_stalled" in idle.recv(10)
        assert unfinished.recv(9) == b""


def test_other_sites_pages_are_refused_unless_they_are_allowed(tmp_path):
    with server(tmp_path, allowed_origins="https://study.example.org/", required_tasks="orca, cold") as client:
        own = f"127.0.0.1:{client.base_url.port}"
        rebound = f"example.org:{client.base_url.port}"

        def post(**headers):
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            return client.post("/predict/orca", content=EXAMPLE.read_bytes(), headers=named)

        for refused in (
            post(origin="https://example.org"),
            post(origin="null"),
            post(origin=f"http://{rebound}", host=rebound),
        ):
            assert (refused.status_code, refused.json()["error"]["code"]) == (403, "other_site")
        assert post(origin=f"http://{own}").is_success
        assert post(origin="https://proxy.example.org", host="proxy.example.org").is_success
        assert post(origin="https://proxy.example.org", sec_fetch_site="same-origin").is_success
        allowed = post(origin="https://study.example.org")
        assert allowed.is_success and allowed.headers["access-control-allow-origin"] == "https://study.example.org"
        with pytest.raises(InvalidStatus, match="403"):
            stream(client, "orca?sample_rate=8000", [], origin="https://example.org")

        assert "task 'cold'" in client.get("/ready").json()["error"]["message"]
        assert client.get("/openapi.json").json()["paths"]["/predict/{task}"]["post"]["operationId"] == "predict"


def test_no_room_for_an_upload_and_a_key_that_is_not_ascii(tmp_path):
    content = written(noise(40))
    with server(tmp_path, api_key="clé") as client:
        for encoding in ("utf-8", "latin-1"):
            client.headers = {b"X-API-Key": "clé".encode(encoding)}
            assert client.get("/models").is_success
        for lacking in (10, 100_000):
            resource.prlimit(
                client.process.pid, resource.RLIMIT_FSIZE, (len(content) - lacking, resource.RLIM_INFINITY)
            )
            for body in ({"content": content}, {"files": {"file": content}}):
                assert client.post("/predict/orca", **body).json()["error"]["code"] == "no_room"


def test_a_misspelt_key_does_not_leave_the_service_open():
    environment = os.environ | {"EARBONE_APIKEY": "k", "EARBONE_PORT": "tcp://earbone:80"}
    refusal = run("earbone", "serve", "--port=0", status=1, env=environment, timeout=60).stderr
    assert "'EARBONE_APIKEY'. Did you mean 'EARBONE_API_KEY'?" in refusal
