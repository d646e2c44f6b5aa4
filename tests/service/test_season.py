"""From an archive with planted calls, gaps, overlaps and verdicts to its tables and its report."""

import io
import struct
from base64 import b64decode
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from earbone.scans.database import read_scan
from support import RATE, hls_segments, noise, playlist, reviewing, run, save, sea, table, window_scores, written

HOSTILE = "=<img src=x>"


def scan(source, *options):
    out = source.with_name(f"{source.name}-out")
    return out, run("earbone", "scan", "orca", source, "--out", out, "--workers=1", *options)


def stamp(text):
    return datetime.fromisoformat(text).timestamp()


def cells(path, *columns):
    return [tuple(row[column] for column in columns) for row in table(path)]


def consecutive_files(folder, whole, cuts_s):
    for start_s, part in zip((0, *cuts_s), np.split(whole, [int(cut_s * RATE) for cut_s in cuts_s]), strict=True):
        save(folder / f"20240501_0630{int(start_s):02}.wav", part)
    return scan(folder)[0]


def joined_scores(out, grid):
    with read_scan(out) as database:
        paths = [None, *(file.path for file in database.files()), None]
        neighbours = zip(paths[1:-1], paths, paths[2:], strict=False)
        return [database.with_joins(database.get(own[0]), *own, grid).windows["score"][:, 0] for own in neighbours]


def test_audio_that_is_sampled_too_slowly_does_not_pass_for_absence(tmp_path):
    save(tmp_path / "site" / "20240501T060000Z.wav", noise(5, 2000), rate=2000)
    save(tmp_path / "site" / "20240501T070000Z.wav", noise(5))
    out, done = scan(tmp_path / "site")
    run("earbone", "report", out, "--out", tmp_path / "season.html")
    for text in (done.stderr, (tmp_path / "season.html").read_text("utf-8")):
        assert "1 of 2 files are sampled too slowly" in text and "stops at 1000 Hz" in text


def test_consecutive_files_score_as_one_recording(tmp_path, orca):
    whole = sea(60, [19.3, 39.8])
    out = consecutive_files(tmp_path / "site", whole, [20, 40])
    expected = orca.predict(save(tmp_path / "whole.wav", whole), windows=True)
    assert [float(row["end_s"]) > 20 for row in table(out / "events.csv")] == [True, True]
    scores = joined_scores(out, orca.manifest.model.embedder.grid)
    np.testing.assert_allclose(np.concatenate(scores), window_scores(expected), atol=1e-5)
    with reviewing(out) as client:
        item = client.get("/api/items/0").json()
    assert item["end_s"] == expected.events[0].end_s


def test_a_file_that_starts_between_two_steps_hears_the_one_before(tmp_path, orca):
    whole = sea(41, [19.8])
    out = consecutive_files(tmp_path / "site", whole, [20.5, 40.5])
    expected = orca.predict(save(tmp_path / "whole.wav", whole[RATE // 2 :]), windows=True)
    _, middle, _ = joined_scores(out, orca.manifest.model.embedder.grid)
    np.testing.assert_allclose(middle[:19], window_scores(expected)[20:], atol=1e-5)
    with read_scan(out) as database:
        assert len(database.joined()) == 2


def test_a_label_at_the_start_of_a_file_keeps_the_audio_before_it(tmp_path, orca):
    out = consecutive_files(tmp_path / "site", sea(40, [23]), [20])
    with reviewing(out) as client:
        item = client.get("/api/items/0").json()
    assert item["excerpt_start_s"] == item["start_s"] - 3 < 0
    assert orca.predict(*soundfile.read(io.BytesIO(b64decode(item["flac"])))).score == pytest.approx(
        item["score"], abs=0.005
    )


def test_shared_time_counts_once_and_other_audio_is_another_site(tmp_path):
    whole = sea(100, [20, 50, 80])
    save(tmp_path / "in/north/20240501_063000.wav", whole[: 60 * RATE])
    save(tmp_path / "in/north/copies/20240501_063000.flac", 0.5 * whole[: 60 * RATE])
    save(tmp_path / "in/north/20240501_063040.wav", whole[40 * RATE :])
    save(tmp_path / "in/south/20240501_063000.wav", sea(60, [20], seed=1))
    out, done = scan(tmp_path / "in", "--timezone=UTC")
    assert cells(out / "presence.csv", "site", "analysed_s", "events") == [
        ("north", "100.0", "3"),
        ("south", "60.0", "1"),
    ]
    assert "different sites" in done.stderr and len(table(out / "events.csv")) == 4


def test_a_harp_file_keeps_each_stretch_at_its_own_time(tmp_path):
    stretches = [(sea(20, calls, seed) * 32767).astype("<i2").tobytes() for seed, calls in enumerate([[], [0.5], []])]
    harp = struct.pack("<36xH18x", 3)
    for number, stretch in enumerate(stretches):
        harp += struct.pack("<6BHI8xI8x", 24, 5, 1, 6 + number, 0, 0, 0, 204 + number * len(stretch), RATE)
    head = written(noise(60))[:44]
    (tmp_path / "in").mkdir()
    content = head[:36] + b"harp" + struct.pack("<I", len(harp)) + harp + head[36:] + b"".join(stretches)
    (tmp_path / "in/SITE_240501_060000.x.wav").write_bytes(content)
    out, _ = scan(tmp_path / "in", "--timezone=UTC")
    assert cells(out / "presence.csv", "analysed_s", "events") == [("20.0", "0"), ("20.0", "1"), ("20.0", "0")]
    assert cells(out / "events.csv", "start_utc") == [("2024-05-01T07:00:00.000Z",)]


def test_an_orcasound_folder_with_a_lost_segment(tmp_path):
    segments = hls_segments(sea(60, [9.4, 44]), 10)
    folder = tmp_path / "node/hls/1714545000"
    folder.mkdir(parents=True)
    (folder / "live.m3u8").write_text(playlist(segments))
    for name, _, content in segments[:2] + segments[3:]:
        (folder / name).write_bytes(content)
    out, _ = scan(tmp_path / "node")
    events = [[stamp(row[edge]) - 1714545002 for edge in ("start_utc", "end_utc")] for row in table(out / "events.csv")]
    assert [start <= at_s <= end - 1 for (start, end), at_s in zip(events, (9.4, 44), strict=True)] == [True, True]
    assert float(table(out / "presence.csv")[0]["analysed_s"]) == pytest.approx(50, abs=0.3)
    with reviewing(out) as client:
        assert client.get("/api/items/1").is_success


def test_boxes_hug_the_call_and_levels_are_true(tmp_path):
    samples = sea(20, [8])
    save(tmp_path / "in/20240501_063000Z.wav", samples)
    save(tmp_path / "in/20240501_073000Z.wav", samples + 3**0.5 * noise(20, seed=1))
    save(tmp_path / "in/20240501_070000Z.wav", np.zeros(7 * RATE))
    out, _ = scan(tmp_path / "in")
    clear, masked = table(out / "events.selections.txt", "\t")
    assert [float(clear[f"{edge} Time (s)"]) for edge in ("Begin", "End")] == pytest.approx([8, 9.3], abs=0.3)
    assert float(clear["Low Freq (Hz)"]) > 400
    assert float(masked["Begin Time (s)"]) - float(masked["File Offset (s)"]) == pytest.approx(27)
    assert float(clear["SNR (dB)"]) - float(masked["SNR (dB)"]) == pytest.approx(6, abs=2)
    levels = [float(level) for (level,) in cells(out / "presence.csv", "level_db")]
    assert levels == pytest.approx([-40, -34], abs=1.2)  # the noise has an RMS of 0.01, and then of 0.02


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """A minute of each hour, in Vancouver's summer time, with one hour missing. It is then reviewed by hours."""
    site = tmp_path_factory.mktemp("season") / HOSTILE
    calls = {"0501_21": [10, 40], "0501_22": [10, 40], "0501_23": [30], "0502_00": [], "0502_02": [], "0502_03": [20]}
    for seed, (hour, own) in enumerate(calls.items()):
        save(site / f"2024{hour}0000.wav", sea(60, own, seed))
    out, _ = scan(site, "--timezone=America/Vancouver")
    heard = []
    with reviewing(out) as client:
        while queue := client.get("/api/queue?order=hours").json()["queue"]:
            name = Path(client.get(f"/api/items/{queue[0]}").json()["file"]).name[4:11]
            heard.append(name)
            verdict = {"0501_22": "no", "0502_03": "unsure"}.get(name, "yes")
            client.post(f"/api/items/{queue[0]}", json={"verdict": verdict, "tag": HOSTILE}).raise_for_status()
        unflagged = client.get("/api/queue?order=unflagged&count=40").json()["queue"]
        missed = next(n for n in unflagged if "0502_00" in client.get(f"/api/items/{n}").json()["file"])
        client.post(f"/api/items/{missed}", json={"verdict": "yes", "tag": ""}).raise_for_status()
    assert heard == ["0501_21", "0501_22", "0501_22", "0501_23", "0502_03"]
    scan(site)
    return out


def test_verdicts_reach_the_tables(season):
    assert cells(season / "presence.csv", "events", "confirmed", "rejected", "unreviewed", "status") == [
        ("2", "1", "0", "1", "confirmed"),
        ("2", "0", "2", "0", "rejected"),
        ("1", "1", "0", "0", "confirmed"),
        ("0", "1", "0", "0", "confirmed"),
        ("", "", "", "", ""),
        ("0", "0", "0", "0", "none"),
        ("1", "0", "0", "1", "unreviewed"),
    ]
    assert cells(season / "events.csv", "verdict", "tag")[2] == ("rejected", f"'{HOSTILE}")
    assert cells(season / "bouts.csv", "events") == [("5",), ("1",)]
    assert table(season / "review/labels.csv")[0]["start_utc"].startswith("2024-05-02T04:00:")


def test_the_report(season, tmp_path, browser):
    run("earbone", "report", season, "--out", tmp_path / "r.html", "--position=48.56,-123.17")
    [site] = table(tmp_path / "r-sites.csv")
    expected = {"analysed_hours": 0.1, "events": 6, "confirmed": 2, "rejected": 2, "confirmed_unflagged": 1}
    expected |= {"monitored_hours": 6, "confirmed_hours": 3, "unreviewed_hours": 1, "confirmed_minutes_percent": 50}
    expected |= {"monitored_days": 2, "confirmed_days": 2, "encounters": 3, "confirmed_encounters": 2}
    assert {name: float(site[name]) for name in expected} == expected
    assert site["site"].startswith("'=") and float(site["precision_low"]) < 0.5 < float(site["precision_high"])
    first, _ = table(tmp_path / "r-days.csv")
    assert (first["day"], first["confirmed_minutes"], first["monitored_minutes"]) == ("2024-05-01", "2", "3")
    assert "05:49" <= first["sunrise"] <= "05:55" and "20:26" <= first["sunset"] <= "20:32"
    assert [
        hour for hour, status in cells(tmp_path / "r-diel.csv", "hour_of_day", "status") if status == "confirmed"
    ] == [*("0", "21", "23")]
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("h2")).to_contain_text(HOSTILE)
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True]
    assert "is no position" in run("earbone", "report", season, "--out=r.html", "--position=148,2", status=1).stderr
    assert "mean -123.2?" in run("earbone", "report", season, "--out=r.html", "--position=48,123.2", status=1).stderr
