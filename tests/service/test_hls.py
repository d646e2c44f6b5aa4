"""`listen` scores each second once, at its true time, whatever the server does."""

import base64
import time
from functools import cache
from itertools import accumulate

import pytest

from node import Node
from support import START, eventually, hls_segments, listening, of_type, playlist, sea, seconds, written

CALLS_S = (4, 13.3, 24)


@cache
def segments():
    return hls_segments(sea(30, CALLS_S), 1)[:30]


def assert_each_call_once(messages, calls_s=CALLS_S):
    events = [(seconds(event["start"]), seconds(event["end"])) for event in of_type(messages, "event_end")]
    assert len(events) == len(calls_s) and all(
        a <= at_s < b <= a + 7 for (a, b), at_s in zip(events, calls_s, strict=True)
    )


def heard(url, *options):
    with listening(url, f"--start={START}", *options) as (process, messages):
        assert process.wait(60) == 0
    return messages


def test_signed_addresses_a_stale_cache_a_failure_and_an_outage_lose_and_repeat_nothing():
    node = Node(segments(), count=2)
    failed = set()

    def answer(path, _):
        loads = node.requests["live.m3u8"]
        if path.endswith("m3u8"):
            if 4 <= loads <= 9:
                return 500, b""
            node.count = min(30, node.count + 7 * (loads > 1 and loads % 2))
            node.has_ended = node.count == 30
            return None if loads % 2 else (200, node.listing(behind=1))
        if path.endswith("004.ts") and not failed:
            failed.add(path)
            return 503, b""
        return None

    node.answer = answer
    with node.serving() as url:
        began = time.monotonic()
        messages = heard(f"{url}/live.m3u8", "--dead-after=2")
    assert_each_call_once(messages)
    assert [message["type"] for message in of_type(messages, "gap", "dead", "recovered")] == ["dead", "recovered"]
    assert node.requests["live.m3u8"] <= 2 * (time.monotonic() - began) + 2


def test_a_lost_segment_is_a_gap_of_its_length():
    node = Node(segments())
    node.has_ended = True
    node.answer = lambda path, _: (404, b"") if path.endswith("018.ts") else None
    with node.serving() as url:
        messages = heard(f"{url}/live.m3u8")
    assert_each_call_once(messages)
    [gap] = of_type(messages, "gap")
    assert [seconds(gap["start"]), seconds(gap["end"])] == pytest.approx([18, 19], abs=0.1)


def test_a_stream_that_counts_anew_is_not_taken_for_a_stale_copy():
    node = Node(segments(), count=2)

    def answer(path, _):
        if path.endswith("m3u8") and node.requests["live.m3u8"] == 2:
            node.count = 10
        elif path.endswith("m3u8") and node.requests["live.m3u8"] == 3:
            node.segments = [(f"new{name}", *rest) for name, *rest in segments()[21:29]]
            node.count, node.has_ended = 8, True

    node.answer = answer
    with node.serving() as url:
        assert len(of_type(heard(f"{url}/live.m3u8"), "event_end")) == 2


def test_a_link_a_password_an_audio_rendition_and_byte_ranges():
    node = Node(segments())
    whole = b"".join(content for *_, content in segments())
    sizes = [len(content) for *_, content in segments()]
    listed = playlist(segments(), ended=True)
    for (name, *_), size, end in zip(segments(), sizes, accumulate(sizes), strict=True):
        listed = listed.replace(name, f"#EXT-X-BYTERANGE:{size}{'@0' * (size == end)}\nall.ts")
    master = '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="audio.m3u8"\n#EXT-X-STREAM-INF:AUDIO="a"\nvideo.m3u8'
    texts = {"/radio.m3u": "#EXTM3U\n#EXTINF:-1,Radio\nmaster.m3u8", "/master.m3u8": master, "/audio.m3u8": listed}

    def answer(path, request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"me:p@ss").decode():
            return 401, b""
        if path == "/all.ts":
            first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
            return 206, whole[first : last + 1]
        return 200, texts[path].encode()

    node.answer = answer
    with node.serving() as url:
        assert_each_call_once(heard(url.replace("//", "//me:p%40ss@") + "/radio.m3u"))


def test_a_file_that_is_cut_goes_on_and_a_webhook_that_has_moved_gets_its_post():
    node = Node(segments())
    content = written(sea(30, CALLS_S))

    def answer(path, _):
        if path == "/old":
            return 301, b"", ("Location", "/new")
        if path == "/a.wav":
            return 200, content if node.requests["a.wav"] > 1 else content[:500_001], ("Content-Length", len(content))
        return None

    node.answer = answer
    with node.serving() as url:
        assert_each_call_once(heard(f"{url}/a.wav", f"--webhook={url}/old"))
    assert len(node.posted("bout")) == 1


def test_an_orcasound_node_that_has_ended_is_not_replayed_and_goes_on_at_its_folders_time():
    node = Node(segments())
    node.has_ended = True
    epoch = int(seconds(START, "1970-01-01T00:00Z")) - 2
    node.answer = lambda path, _: (
        (200, str(epoch - 9999 * (node.requests["latest.txt"] < 3)).encode()) if "latest" in path else None
    )
    with node.serving() as url, listening(f"{url}/node/latest.txt") as (process, messages):
        eventually(lambda: len(of_type(messages, "event_end")) == 2)
        assert process.poll() is None
    assert_each_call_once(messages)
