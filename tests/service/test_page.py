"""The page at `/` in a real browser, and `--plot`."""

import re

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import expect

from earbone.target import Value
from earbone_service.pages.spectrogram import Spectrogram
from support import EXAMPLE, RATE, example, noise, run, server, written

HOSTILE = "<img src=x onerror=alert(1)><b>$_^$.wav"


def upload(page, content, name="a.wav"):
    expect(page.locator("#choose")).to_be_enabled()
    page.set_input_files("#file", {"name": name, "mimeType": "audio/wav", "buffer": content})


def test_a_recording_is_shown_played_and_exported(page, store, orca):
    content = written(np.tile(example(), 2) / 30)
    with server(store.root) as client:
        page.goto(str(client.base_url))
        upload(page, content, HOSTILE)
        expect(page.locator("#events button")).to_have_count(2)
        expect(page.locator("#name")).to_contain_text(HOSTILE)
        expect(page.locator("main img")).to_have_count(0)
        expect(page.locator("#model")).to_contain_text(orca.manifest.version)
        expect(page.locator("#card")).to_contain_text("What not to trust it for")
        expect(page.locator("#channels .bar")).to_have_count(2)
        expect(page.locator("#subsystems")).to_contain_text("logmel-resnet-svm, weight")

        second = client.post("/predict/orca", content=content).json()["events"][1]
        page.locator("#events button").nth(1).press("Enter")
        page.wait_for_function("start => player.currentTime > start && !player.paused", arg=second["start_s"])

        page.locator("#threshold").press("End")
        expect(page.locator("#findings")).to_have_text("0 events")
        expect(page.locator("#verdict")).to_have_text("noise")
        page.locator("#threshold").fill("0.4")
        expect(page.locator("#verdict")).to_have_text("orca")
        for form in ("raven", "audacity", "csv"):
            with page.expect_download() as download:
                page.click(f"button[value={form}]")
            direct = client.post(f"/predict/orca?threshold=0.4&format={form}", files={"file": (HOSTILE, content)})
            assert download.value.path().read_bytes() == direct.content

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        drop = """() => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File(["<html>"], "a.wav"));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }"""
        page.evaluate(drop)
        expect(page.locator("#message")).to_contain_text("a web page")
        expect(page.locator("#result")).to_be_hidden()


def test_the_key_other_tasks_and_the_microphone(page, store, add_version):
    add_version("1", task="sleepiness", scope="clip", target=Value(lowest=1, highest=9))
    with server(store.root, api_key="secret") as client:
        assert {client.post(f"/page/orca/{route}", content=b"x").status_code for route in ("view", "result")} == {401}
        page.goto(str(client.base_url))
        page.fill("#key", "wrong")
        page.press("#key", "Enter")
        expect(page.locator("#message")).to_contain_text("not this service's key")
        expect(page.locator("#inputs")).to_be_hidden()
        page.fill("#key", "secret")
        page.press("#key", "Enter")
        expect(page.locator("#choose")).to_be_enabled()
        expect(page.locator("#unlock")).to_be_hidden()
        expect(page.locator("#message")).to_be_empty()
        page.select_option("#task", "cold")
        expect(page.locator("#message")).to_contain_text("earbone-train fit cold")
        page.select_option("#task", "sleepiness")
        page.click("#record")
        expect(page.locator("#record")).to_have_text("Stop and score")
        page.wait_for_timeout(2500)
        page.click("#record")
        expect(page.locator("#verdict")).to_have_text(re.compile(r"sleepiness \d\.\d"))
        expect(page.locator("#whole")).to_contain_text("On a scale of 1 to 9")
        expect(page.locator("#thresholding")).to_be_hidden()


@pytest.mark.parametrize("minutes", [1, 40])
def test_a_tone_is_drawn_at_its_time_and_pitch(minutes):
    spectrogram, quiet = Spectrogram(RATE), noise(10)[None]
    for start_s in range(0, 60 * minutes, 10):
        spectrogram.add(quiet + (start_s == 60 * minutes - 20) * np.sin(np.arange(10 * RATE) * 2 * np.pi * 3030 / RATE))
    picture = spectrogram.image()
    columns, rows = np.nonzero(picture.cells() == 255)
    assert len(picture.cells()) <= 2**16
    assert (rows.mean() + 0.5) * picture.top_hz / picture.rows == pytest.approx(3030, abs=40)
    assert np.array([columns.min(), columns.max()]) * picture.column_s == pytest.approx(
        [60 * minutes - 20, 60 * minutes - 10], abs=0.1
    )


def test_plot_draws_the_events_and_leaves_the_result_as_it_is(tmp_path):
    (file := tmp_path / HOSTILE).write_bytes(EXAMPLE.read_bytes())
    plain, shaded = run("earbone", "predict", "orca", file, "--format=json").stdout, []
    assert run("earbone", "predict", "orca", file, "--format=json", "--plot", tmp_path / "a.png").stdout == plain
    run("earbone", "predict", "orca", file, "--threshold=1", "--plot", tmp_path / "b.png")
    for name in ("a.png", "b.png"):
        track = matplotlib.image.imread(tmp_path / name)[-150]
        shaded.append(np.mean(track[:, 0] - track[:, 2] > 0.1))
    assert shaded == pytest.approx([1 / 3, 0], abs=0.05)
    assert "one recording" in run("earbone", "predict", "orca", file, "--plot", file, status=1).stderr
