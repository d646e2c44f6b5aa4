import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import numpy as np
import pytest
import soundfile
from websockets.sync.client import connect

from earbone.audio.blocks import Block
from earbone_service.live.connection import Connection
from earbone_service.live.receiver import Arrival, StreamClock
from support import (
    EXAMPLE,
    RATE,
    START,
    encoded,
    eventually,
    example,
    executable,
    free_port,
    json_lines,
    listening,
    noise,
    of_type,
    seconds,
    server,
    stream,
    web,
    window_scores,
    written,
)

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
PCM = (example() * 2**15).astype("<i2")


def replay(content, *options):
    command = [executable("earbone"), "listen", "orca", "-", f"--start={START}", *map(str, options)]
    return json_lines(
        subprocess.run(command, input=content, check=True, stdout=subprocess.PIPE, timeout=120).stdout.decode()
    )


@pytest.mark.parametrize("form", ["wav", "raw"])
def test_standard_input_gives_the_scores_of_predict(orca, tmp_path, form):
    content, options = (written(PCM), []) if form == "wav" else (PCM.T.tobytes(), [f"--rate={RATE}", "--channels=2"])
    messages, expected = (
        replay(content, "--windows", "--clips", tmp_path, *options),
        orca.predict(PCM, RATE, windows=True),
    )
    np.testing.assert_allclose([m["score"] for m in of_type(messages, "window")], window_scores(expected), atol=1e-6)
    (start, end), (event,) = of_type(messages, "event_start", "event_end"), expected.events
    assert start["start"] == end["start"]
    assert [seconds(end["start"]), seconds(end["end"]), end["score"], end["channel"], end["label"]] == list(
        event.model_dump().values()
    )
    assert np.array_equal(
        soundfile.read(end["clip"])[0].T * 2**15, PCM[:, int(event.start_s) * RATE : int(event.end_s) * RATE]
    )


def test_an_event_starts_before_3_s_more_audio_and_a_stall_is_a_gap(orca):
    start_s = int(orca.predict(PCM, RATE).events[0].start_s)
    with listening("-", f"--rate={RATE}", "--dead-after=2") as (process, messages):
        process.stdin.write(PCM[1, : int((start_s + 3 + 2.2) * RATE)].tobytes())
        process.stdin.flush()
        eventually(lambda: of_type(messages, "dead"))
        process.stdin.write(PCM[0].tobytes())
        process.stdin.close()
        assert process.wait(60) == 0
    assert [message["type"] for message in messages] == ["event_start", "event_end", "dead", "gap", "recovered"]


def test_digital_silence_is_a_dead_stream():
    messages = replay(written(np.r_[noise(10), np.zeros(40 * RATE), noise(10)]))
    assert [(m["type"], seconds(m["time"])) for m in of_type(messages, "dead", "recovered")] == [
        ("dead", 12),
        ("recovered", 48),
    ]


def test_the_webhook_gets_each_bout_once_and_is_tried_again():
    posts = []

    class Flaky(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(posts) == 1 else 204)
            self.end_headers()

    with web(Flaky) as url:
        messages = replay(written(np.r_[PCM[1], PCM[1], PCM[0], PCM[0], PCM[1]]), "--webhook", url, "--bout-gap=20")
    starts = [message["start"] for message in of_type(messages, "event_start")]
    assert len(starts) == 3 and posts[0] == posts[1]
    assert [post["start"] for post in posts[1:]] == starts[::2]


def test_a_receiver_that_never_answers_does_not_stall_listening():
    release = threading.Event()

    class Stuck(BaseHTTPRequestHandler):
        def do_POST(self):
            release.wait(60)

    with web(Stuck) as url, listening("-", f"--rate={RATE}", "--webhook", url, "--bout-gap=0") as (process, messages):
        process.stdin.write(np.tile(PCM[1], 12).tobytes())
        process.stdin.flush()
        eventually(lambda: len(of_type(messages, "event_end")) == 12)
        process.kill()
        release.set()


def ffmpeg(*arguments):
    return ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)]


@needs_ffmpeg
@pytest.mark.parametrize("container", ["mpegts", "fmp4"])
def test_hls_with_a_lost_segment_keeps_the_playlists_times(orca, tmp_path, container):
    (tmp_path / "in.wav").write_bytes(written(np.tile(PCM[1], 3)))
    options = [
        "-ar",
        48_000,
        "-hls_time",
        3,
        "-hls_list_size",
        0,
        "-hls_flags",
        "program_date_time",
        "-hls_segment_type",
        container,
    ]
    subprocess.run(ffmpeg("-i", tmp_path / "in.wav", *options, tmp_path / "live.m3u8"), check=True)
    next(tmp_path.glob("live7.*")).unlink()  # 21 to 24 s, which holds the second call
    began = (tmp_path / "live.m3u8").read_text().split("DATE-TIME:")[1].split()[0]
    with (
        web(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url,
        listening(f"{url}/live.m3u8") as (process, messages),
    ):
        assert process.wait(60) == 0
    found = [(m["type"], seconds(m["start"], began)) for m in of_type(messages, "event_start", "gap")]
    start_s = orca.predict(PCM, RATE).events[0].start_s
    near = partial(pytest.approx, abs=1.1)
    assert found == [("event_start", near(start_s)), ("gap", near(21)), ("event_start", near(30 + start_s))]
    assert seconds(of_type(messages, "gap")[0]["end"], began) == pytest.approx(24, abs=0.1)


def test_an_orcasound_node_is_followed_into_its_next_folder(tmp_path):
    for folder in ("1700000000", "1700021600"):
        (tmp_path / "hls" / folder).mkdir(parents=True)
        (tmp_path / "hls" / folder / "live0.ts").write_bytes(encoded(example()[1], "mpegts", "aac"))
        (tmp_path / "hls" / folder / "live.m3u8").write_text(
            "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:15,\nlive0.ts\n"
        )
    (tmp_path / "latest.txt").write_text("1700000000\n")
    with (
        web(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url,
        listening(f"{url}/latest.txt") as (_, messages),
    ):
        eventually(lambda: of_type(messages, "event_start"))
        (tmp_path / "latest.txt").write_text("1700021600\n")
        eventually(lambda: len(of_type(messages, "event_start")) == 2)
    assert len(of_type(messages, "gap")) == 1


@needs_ffmpeg
def test_a_live_hls_stream(tmp_path):
    command = ffmpeg(
        "-readrate", 4, "-stream_loop", 8, "-i", EXAMPLE, "-hls_time", 2, "-hls_list_size", 30, tmp_path / "live.m3u8"
    )
    with subprocess.Popen(command) as encoder, web(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        with listening(f"{url}/live.m3u8") as (_, messages):
            eventually(lambda: len(of_type(messages, "event_end")) >= 2)
        encoder.kill()
    assert {message["channel"] for message in of_type(messages, "event_end")} == {2}
    assert not of_type(messages, "gap", "dead")


@needs_ffmpeg
def test_an_http_stream_that_dies_and_comes_back():
    url = f"http://127.0.0.1:{free_port()}/live"
    serve = ffmpeg("-i", EXAMPLE, "-c:a", "aac", "-ar", 48_000, "-f", "adts", "-listen", 1, url)
    with listening(url, "--dead-after=2") as (_, messages):
        subprocess.run(serve, timeout=60)
        eventually(lambda: [message["type"] for message in messages][-2:] == ["event_end", "dead"])
        subprocess.run(serve, timeout=60)
        eventually(lambda: len(of_type(messages, "event_end")) == 2)
    kinds = [message["type"] for message in messages]
    assert kinds[kinds.index("event_start") :][:7] == [
        "event_start",
        "event_end",
        "dead",
        "gap",
        "recovered",
        "event_start",
        "event_end",
    ]


@pytest.mark.parametrize("drift", [-2e-4, 2e-4])
def test_the_clock_follows_ours_and_not_the_recorders(drift):
    block, rng = Block(np.zeros((1, 1000), np.float32), 200), np.random.default_rng(0)
    arrivals = [
        Arrival(block, 1e9 + 5 * n * (1 + drift) + rng.exponential(1), Connection(), 0) for n in range(1, 17_281)
    ]
    clock = StreamClock(arrivals[0], None)
    for arrival in arrivals:
        clock.receive(arrival)
    assert clock.at(86_400) == pytest.approx(1e9 + 86_400 * (1 + drift), abs=0.2)  # uncorrected, it would be 17 s off


def test_the_websocket_gives_the_scores_of_predict(orca, tmp_path):
    expected, content = orca.predict(PCM, 22_050, windows=True, threshold=0.5), PCM.T.tobytes()
    with server(tmp_path) as client:
        chunks = [content[start : start + 7777] for start in range(0, len(content), 7777)]
        messages = stream(client, "orca?sample_rate=22050&channels=2&threshold=0.5", [*chunks, "end"])
    windows = [{key: message[key] for key in ("start_s", "end_s", "score")} for message in of_type(messages, "window")]
    assert windows == [pytest.approx(window.model_dump(), abs=1e-6) for window in expected.windows]
    assert of_type(messages, "event_end") == [
        pytest.approx({"type": "event_end", **e.model_dump()}, abs=1e-6) for e in expected.events
    ]


def test_the_websocket_obeys_the_key_and_the_limits(tmp_path):
    limits = {
        "max_streams": 1,
        "max_channels": 2,
        "max_duration_s": 10,
        "max_upload_bytes": 10**6,
        "upload_timeout_s": 2,
    }
    key = {"additional_headers": {"X-API-Key": "k"}}
    with server(tmp_path, api_key="k", **limits) as client:

        def code(query, *chunks, options=key):
            return stream(client, query, chunks, **options)[-1]["error"]["code"]

        assert code("orca?sample_rate=8000", options={}) == "unauthorised"
        assert code("orca") == "invalid_parameter"
        assert code("orca?sample_rate=8000&channel=2") == "invalid_parameter"
        assert code("orca?sample_rate=8000&session=1", noise(1).tobytes()) == "unsupported_format"
        assert code("whale?sample_rate=8000") == "no_such_task"
        assert code("orca?sample_rate=8000&channels=3", bytes(600)) == "too_many_channels"
        assert stream(client, "orca?sample_rate=8000", [bytes(10**6 + 2), "end"], **key)[-1]["type"] != "error"
        assert code("orca?sample_rate=8000") == "upload_stalled"
        with connect(f"ws://127.0.0.1:{client.base_url.port}/stream/orca?sample_rate=8000", proxy=None, **key) as first:
            first.recv()
            assert code("orca?sample_rate=8000") == "busy"
