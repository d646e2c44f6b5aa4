"""`earbone review`, through a real server and a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from support import FIRST_ORCA, eventually, example, noise, reviewing, run, squeaky, table, written

LISTENING_MS = 550
HOSTILE = "=1+<img src=x onerror=alert(1)>"


@pytest.fixture
def scanned(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / f"{HOSTILE}.wav").write_bytes(written(np.tile(example(), 3) / 30))
    (site / "squeaks.wav").write_bytes(written(squeaky(8, seed=1)))
    run("earbone", "scan", "orca", site, "--out", tmp_path / "result", "--workers=1", f"--version={FIRST_ORCA}")
    return tmp_path / "result"


def queue(client, order, **query):
    numbers = client.get("/api/queue", params={"order": order, **query}).json()["queue"]
    return {number: client.get(f"/api/items/{number}").json() for number in numbers}


def test_labelling_by_keyboard(page, scanned):
    count, labels = len(table(scanned / "events.csv")), scanned / "review" / "labels.csv"

    def press(key, counts):
        before = page.locator("#item").inner_text()
        page.wait_for_timeout(LISTENING_MS)
        page.keyboard.press(key)
        expect(page.locator("#counts")).to_contain_text(counts)
        expect(page.locator("#item")).not_to_have_text(before, use_inner_text=True)

    with reviewing(scanned) as client:
        page.goto(client.address)
        expect(page.locator("#question")).to_have_text("Is there orca in the box?")
        while HOSTILE not in page.locator("#name").inner_text():
            press("s", f"0 of {count}")
        expect(page.locator("main img")).to_have_count(0)
        page.keyboard.press("t")
        page.keyboard.type(f"{HOSTILE}\n")
        press("y", "1 yes, 0 no")
        page.wait_for_function("() => !player.paused && player.duration > 3")
        press("n", "1 yes, 1 no")
        press("z", "1 yes, 0 no")
        press("u", "0 no, 1 unsure")
    [row] = table(labels)
    assert (row["label"], row["tag"], row["channel"]) == ("orca", f"'{HOSTILE}", "2")
    assert len(table(labels.with_name("unsure.csv"))) == 1


def verdicts(folder):
    return [row["label"] for row in table(folder / "review" / "labels.csv")]


def test_slips_undo_in_two_tabs_a_reload_and_a_correction(page, scanned):
    def answer(action, counts):
        page.wait_for_timeout(LISTENING_MS)
        action()
        expect(page.locator("#counts")).to_contain_text(counts)

    with reviewing(scanned) as client:
        page.goto(client.address)
        page.select_option("#order", "uncertainty")
        page.fill("#tag", "chain")
        answer(lambda: page.click("#no"), "0 yes, 1 no")
        answer(lambda: page.keyboard.press(" "), "0 yes, 1 no")
        page.locator("#player").click(position={"x": 20, "y": 20})
        answer(lambda: [page.keyboard.press("y", delay=100) for _ in range(2)], "1 yes, 1 no")
        page.wait_for_function("() => player.paused && player.currentTime > 3")
        assert page.evaluate("player.duration - player.currentTime") > 1.5

        other = page.context.new_page()
        other.goto(client.address)
        expect(other.locator("#item")).to_be_visible()
        other.keyboard.press("z")
        expect(other.locator("#message")).to_contain_text("nothing to undo")
        skipped = page.locator("#facts").inner_text()
        page.keyboard.press("s")
        expect(page.locator("#facts")).not_to_have_text(skipped)
        page.reload()
        expect(page.locator("#tag")).to_have_value("chain")
        expect(page.locator("#order")).to_have_value("uncertainty")
        page.keyboard.press("z")
        expect(page.locator("#message")).to_have_text("Took back the skip.")
        expect(page.locator("#facts")).to_have_text(skipped)
        assert verdicts(scanned) == ["noise", "orca"]

        page.click("#labels button:last-child")
        expect(page.locator("#question")).to_contain_text("It is labelled no")
        answer(lambda: page.keyboard.press("y"), "2 yes, 0 no")
        eventually(lambda: verdicts(scanned) == ["orca", "orca"])


def test_a_grid_is_labelled_together_and_a_new_scan_is_noticed(page, scanned):
    site, count = scanned.with_name("site"), len(table(scanned / "events.csv"))
    with reviewing(scanned) as client:
        page.goto(client.address)
        page.click("#grid")
        expect(page.locator("#tiles canvas")).to_have_count(count)
        page.locator("#tiles input").first.uncheck()
        page.wait_for_timeout(LISTENING_MS)
        page.keyboard.press("n")
        expect(page.locator("#counts")).to_contain_text(f"{count - 1} of {count} events")
        (site / f"{HOSTILE}.wav").unlink()
        run("earbone", "scan", "orca", site, "--out", scanned, "--threshold=0.6", "--workers=1")
        page.keyboard.press("s")
        expect(page.locator("#message")).to_contain_text("The scan has changed")
        expect(page.locator("#model")).to_contain_text("orca 0.6")
        expect(page.locator("#counts")).to_contain_text("8 of 8 events")
    assert len(verdicts(scanned)) == count - 1


def test_a_recording_that_was_replaced_is_not_played_and_keeps_no_verdict(scanned):
    site = scanned.with_name("site")
    with reviewing(scanned) as client:
        client.post("/api/items/3", json={"verdict": "no", "tag": ""}).raise_for_status()
        (site / "squeaks.wav").write_bytes(written(squeaky(8, seed=1)[::-1]))
        assert "has changed" in client.get("/api/items/4").json()["error"]["message"]
        run("earbone", "scan", "orca", site, "--out", scanned, "--threshold=0.1", "--workers=1")
        assert client.get("/api/queue?order=score").json()["verdicts"] == {}
        assert client.get("/api/labels/1").is_success


def test_orders_and_misses(scanned):
    events = table(scanned / "events.csv")
    scores = sorted(float(event["score"]) for event in events)
    with reviewing(scanned) as client:
        assert [item["score"] for item in queue(client, "score").values()] == scores[::-1][:5]
        assert [item["score"] for item in queue(client, "uncertainty").values()] == scores[:5]
        for like in (0, len(events) - 1):
            assert len({item["file"] for item in list(queue(client, "likeness", like=like).values())[:3]}) == 1
        for (number, item), verdict in zip(queue(client, "unflagged").items(), ["yes", *["no"] * 4], strict=True):
            same_file = [event for event in events if event["file"] == item["file"]]
            assert all(float(e["end_s"]) <= item["start_s"] or float(e["start_s"]) >= item["end_s"] for e in same_file)
            client.post(f"/api/items/{number}", json={"verdict": verdict, "tag": ""}).raise_for_status()
        # Wilson's interval for 1 in 5 is 0.036 to 0.624.
        assert (
            "1 of 5 unflagged windows held orca. So 4% to 62%" in client.get("/api/queue?order=score").json()["misses"]
        )


def test_a_label_on_a_files_last_window_holds_once_the_next_file_is_scanned(tmp_path):
    (site := tmp_path / "site").mkdir()
    out = tmp_path / "result"
    (site / "20240501T060000Z.wav").write_bytes(written(noise(4.5)))
    run("earbone", "scan", "orca", site, "--out", out, "--workers=1")
    with reviewing(out) as client:
        [last] = [number for number, item in queue(client, "unflagged").items() if item["end_s"] == 4.5]
        client.post(f"/api/items/{last}", json={"verdict": "no", "tag": ""}).raise_for_status()
    (site / "20240501T060004.500Z.wav").write_bytes(written(noise(4, seed=1)))
    run("earbone", "scan", "orca", site, "--out", out, "--workers=1")
    with reviewing(out) as client:
        assert "0 of 1 unflagged windows" in client.get("/api/queue?order=score").json()["misses"]


def test_labels_outlive_a_crash_a_new_scan_and_the_recording(scanned):
    site, labels = scanned.with_name("site"), scanned / "review" / "labels.csv"
    with reviewing(scanned) as client:
        for number in queue(client, "score"):
            client.post(f"/api/items/{number}", json={"verdict": "no", "tag": "squeak"}).raise_for_status()
        assert client.post(f"/api/items/{number}", json={"verdict": "yes", "tag": ""}).status_code == 422
    before = labels.read_bytes()
    labels.unlink()
    (site / "0-new.wav").write_bytes(written(squeaky(2, seed=2)))
    run("earbone", "scan", "orca", site, "--out", scanned, "--threshold=0.5", "--workers=1", f"--version={FIRST_ORCA}")
    (site / "squeaks.wav").unlink()
    with reviewing(scanned) as client:
        state = client.get("/api/queue?order=score").json()
        assert (state["verdicts"], state["events"]) == ({"no": 5}, len(table(scanned / "events.csv")))
        assert "Cannot read" in client.get(f"/api/items/{state['events'] - 1}").json()["error"]["message"]
    assert labels.read_bytes() == before
    assert all((labels.parent / row["file"]).is_file() for row in table(labels))


def test_nothing_is_answered_without_the_token(scanned):
    with reviewing(scanned) as client:
        other_site = {"Authorization": "", "Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
        for method, route in (
            ("GET", "queue?order=score"),
            ("GET", "items/0"),
            ("POST", "items/0"),
            ("DELETE", "labels/1"),
        ):
            answer = client.request(method, f"/api/{route}", headers=other_site, json={"verdict": "no", "tag": ""})
            assert answer.status_code == 401
        assert "access-control-allow-origin" not in client.options("/api/labels", headers=other_site).headers
        assert client.address.split("#")[1] not in client.get("/").text
    assert not table(scanned / "review" / "labels.csv")
