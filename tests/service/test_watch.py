"""`earbone watch`, against servers that fail, and killed at random."""

import random
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from earbone_service.watch.alerts import Alerter, HeardEvent, Memory
from earbone_service.watch.config import SiteConfig
from earbone_service.watch.destinations import sender
from node import Node
from support import eventually, executable, free_port, hls_segments, reviewing, run, sea, table

EPOCH = 1714545000


@contextmanager
def watching(folder, url, *settings):
    port = free_port()
    lines = ["out = 'heard'", f"port = {port}", f"webhook = '{url}/hook'", *settings, "[sites.north]"]
    (folder / "sites.toml").write_text("\n".join([*lines, f"source = '{url}/hls/{EPOCH}/live.m3u8'"]))
    with subprocess.Popen([executable("earbone"), "watch", folder / "sites.toml"], stdout=subprocess.PIPE) as process:
        try:
            assert b"Watching" in process.stdout.readline()
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client:
                client.process = process
                yield client
        finally:
            process.terminate()


def north(client):
    return client.get("/api/sites").json()["sites"][0]


def test_kills_and_a_receiver_that_is_down_lose_and_repeat_nothing(tmp_path, orca):
    calls_s = [10, 21.5, 33, 47.2, 60, 140, 152, 163.7]
    samples = sea(200, calls_s)
    node = Node(hls_segments(samples, 1)[:200], count=2)
    tries = []

    def answer(path, request):
        if path == "/hook":
            tries.append(request.body)
            return (503, b"") if node.count < 100 else None
        return None

    node.answer = answer
    rng = random.Random(1)
    settings = ["bout_gap_s = 25", "clips_mib = 3"]
    with node.serving() as url:
        with watching(tmp_path, url, *settings) as client:
            eventually(lambda: node.requests["live001.ts"])
            node.count = 8
            eventually(lambda: north(client)["heard_until"])
        for count in (23, 49, 120, 153):
            node.count = count
            with watching(tmp_path, url, *settings) as client:
                eventually(lambda: node.requests[f"live{count - 1:03}.ts"])  # noqa: B023
                time.sleep(rng.uniform(0, 0.3))
                client.process.kill()
        node.count = 200
        with watching(tmp_path, url, *settings) as client:
            eventually(lambda: len({post["id"] for post in node.posted("bout_end")}) == 2)
            with reviewing(tmp_path / "heard" / "north") as review:
                assert review.get("/api/items/7").is_success
                assert "oldest clips" in review.get("/api/items/0").text
            run("earbone", "report", tmp_path / "heard" / "north", "--out", tmp_path / "r.html")
            assert 'earbone_site_up{site="north"} 1' in client.get("/metrics").text

    stored = [
        datetime.fromisoformat(row["start_utc"]).timestamp() - EPOCH - 2
        for row in table(tmp_path / "heard/north/events.csv")
    ]
    assert stored == pytest.approx([event.start_s for event in orca.predict(samples, 16_000).events], abs=1.05)
    assert float(table(tmp_path / "heard/north/presence.csv")[0]["analysed_s"]) == pytest.approx(200, abs=1)
    alerts = list({post["id"]: post for post in node.posts}.values())
    assert [(alert["type"], alert["events"]) for alert in alerts[1::2]] == [("bout_end", 5), ("bout_end", 3)]
    assert [alert["type"] for alert in alerts[::2]] == ["bout", "bout"] and len(set(tries)) == 4
    assert Path(alerts[2]["clip"]).is_file()
    assert sum(path.stat().st_size for path in (tmp_path / "heard/north/clips").iterdir()) <= 3 * 2**20


def test_a_person_confirms_on_a_phone_and_then_the_stream_dies_and_recovers(page, tmp_path):
    node = Node(hls_segments(sea(40, [8]), 1)[:40], count=2)
    settings = ["confirm = true", "alert_events = 1", "dead_after_s = 3", "key = 'clé\u2019'"]
    page.set_viewport_size({"width": 375, "height": 700})
    with node.serving() as url, watching(tmp_path, url, *settings) as client:
        eventually(lambda: node.requests["live001.ts"])
        node.count = 20
        assert (client.get("/health").status_code, client.get("/api/sites").status_code) == (200, 401)
        eventually(lambda: node.posted("dead"))
        page.goto(str(client.base_url))
        page.fill("#key", "clé\u2019")
        page.press("#key", "Enter")
        expect(page.locator(".state")).to_have_text("dead")
        page.click(".list button")
        page.wait_for_function("() => player.duration > 3")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375 and not node.posted("bout")
        page.click("#yes")
        expect(page.locator(".list")).to_contain_text("confirmed")
        eventually(lambda: node.posted("bout"))
        node.count = 40
        eventually(lambda: node.posted("recovered"))
    assert [(post["type"], post["site"]) for post in node.posts[:3]] == [
        (kind, "north") for kind in ("dead", "bout", "recovered")
    ]
    assert table(tmp_path / "heard/north/events.csv")[0]["verdict"] == "confirmed"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([(0, 0.99)], []),
        ([(0, 0.9), (400, 0.9), (800, 0.9)], []),
        ([(0, 0.9), (20, 0.9), (40, 0.9), (60, 0.92)], [0.9]),
        ([(0, 0.74), (20, 0.74), (40, 0.74), (70, 0.99), (90, 0.999)], [0.74, 0.99]),
    ],
)
def test_one_squeak_wakes_nobody_and_a_weak_alarm_masks_nothing(events, expected):
    alerter = Alerter("north", SiteConfig(source=""), "1", Memory())
    alerts = []
    for start_s, score in events:
        alerter.hear(HeardEvent(start_s=start_s, end_s=start_s + 5, score=score, channel=1, label="orca"))
        alerts += alerter.alerts(start_s + 6, [])
    assert [alert.score for alert in alerts] == expected


def test_apprise_is_sent_an_alert_in_words():
    node = Node([("", 1, b"")])
    with node.serving() as url:
        sender(url.replace("http", "json"))('{"type": "dead", "site": "north", "time": "T", "reason": "silence"}')
    assert node.posts[0]["title"] == "north is not heard"


def test_a_dashboard_with_no_key_is_for_loopback_and_its_own_page(tmp_path):
    with Node([("", 1, b"")]).serving() as url, watching(tmp_path, url) as client:
        for headers in (
            {"Origin": "https://example.org"},
            {"Host": f"example.org:{client.base_url.port}", "User-Agent": "Mozilla/5.0"},
        ):
            assert client.get("/api/sites", headers=headers).status_code == 403
    assert "needs a key" in run("earbone", "watch", tmp_path / "sites.toml", "--host=0.0.0.0", status=1).stderr
    (tmp_path / "sites.toml").write_text("out = 'x'\n[sites.north]\nsorce = 'a'")
    assert "sites.north.sorce" in run("earbone", "watch", tmp_path / "sites.toml", status=1).stderr


def test_a_site_that_alerts_nobody_is_named(tmp_path):
    source = f"source = 'http://127.0.0.1:{free_port()}/'"
    lines = ["out = 'heard'", "port = 0", "[sites.north]", source, "[sites.south]", source]
    (tmp_path / "sites.toml").write_text("\n".join([*lines, source.replace("source", "webhook")]))
    command = [executable("earbone"), "watch", tmp_path / "sites.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.terminate()
        assert "No alerts go out for north." in process.stderr.read()
