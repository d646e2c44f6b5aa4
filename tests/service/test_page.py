"""The page at `/` in a real browser, and `--plot`."""

import io
import re
import shutil

import matplotlib.image
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from earbone.audio.folders import AUDIO_SUFFIXES, CLUTTER_SUFFIXES
from earbone.target import Value
from earbone_service.pages.spectrogram import Spectrogram
from support import EXAMPLE, RATE, ROOT, eventually, example, noise, reviewing, run, save, sea, server, table, written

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


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with server(tmp_path_factory.mktemp("models"), max_upload_bytes=30_000_000) as client:
        yield client


def drawn(page):
    """How bright the spectrogram's brightest hundredth is."""
    expect(page.locator("#spectrogram")).to_have_attribute("aria-busy", "false")
    return np.quantile(matplotlib.image.imread(io.BytesIO(page.locator("#spectrogram").screenshot()))[..., 0], 0.99)


def test_a_quiet_channel_of_an_aiff_is_played_and_drawn_and_nothing_is_kept(page, client):
    samples = np.stack(
        [sea(90, [70] * (channel == 3), channel) * (0.05 if channel == 3 else 1) for channel in range(6)]
    )
    page.goto(str(client.base_url))
    upload(page, written(samples, container="AIFF", subtype="PCM_24"), "a.aiff")
    expect(page.locator("#events button")).to_have_count(1)
    page.select_option("#channel", "1")
    page.click("#events button")
    expect(page.locator("#channel")).to_have_value("4")
    page.wait_for_function("() => player.currentTime > 68 && !player.paused")
    address = page.get_attribute("#player", "src")
    played, _ = soundfile.read(io.BytesIO(client.get(f"/{address}").content))
    assert np.corrcoef(played, samples[3])[0, 1] > 0.999
    assert (
        client.get(f"/{address}", headers={"Range": "bytes=1001-2000"}).content
        == client.get(f"/{address}").content[1001:2001]
    )

    for _ in range(3):
        page.click("#zoom-in")
    start_s = float(page.input_value("#pan"))
    assert start_s < 70.5 < start_s + 3
    with_the_call = drawn(page)
    page.press("#pan", "ArrowRight")
    assert float(page.input_value("#pan")) == pytest.approx(start_s + 0.75)
    page.select_option("#channel", "1")
    assert drawn(page) < with_the_call - 0.2

    client.delete(f"/{address}".replace("/sound", ""))  # as a restart would leave it
    page.click("#events button")
    expect(page.locator("#player")).not_to_have_attribute("src", address)
    address = page.get_attribute("#player", "src")
    page.reload()
    eventually(lambda: client.get(f"/{address}").status_code == 404)


def test_several_files_one_too_large_and_a_service_that_is_down(page, client, tmp_path):
    files = [save(tmp_path / "call.wav", sea(10, [4])), tmp_path / "huge.wav", save(tmp_path / "none.wav", sea(5))]
    with files[1].open("wb") as file:
        file.truncate(11 * 2**30)
    page.goto(str(client.base_url))
    expect(page.locator("#about")).to_be_visible()
    page.route("**/*", lambda route: route.abort())
    page.set_input_files("#file", files)
    expect(page.locator("#message")).to_contain_text("does not answer")
    page.unroute("**/*")
    page.set_input_files("#file", files)
    expect(page.locator("#files button")).to_have_text(
        [re.compile(text) for text in ("call.wav · score 0.9|1", "30.0 MB", "none.wav · score 0")]
    )

    page.locator("#threshold").fill("0.4")
    expect(page.locator("#threshold-value")).to_have_text("0.4")
    page.route("**/result*", lambda route: route.abort())
    page.locator("#threshold").fill("1")
    expect(page.locator("#message")).to_contain_text("stays as it was")
    expect(page.locator("#threshold")).to_have_value("0.4")
    page.click("#files button:last-child")
    expect(page.locator("#name")).to_contain_text("none.wav")
    expect(page.locator("#threshold-value")).to_have_text("0.4")

    page.route("**/view*", lambda route: None)
    page.click("#files button:first-child")
    page.click("#cancel")
    expect(page.locator("#work")).to_be_hidden()
    page.goto(f"{client.base_url}/docs")
    expect(page.locator("body")).to_contain_text("Score a recording")


@pytest.mark.parametrize("then", ["another task", "a second click"])
def test_the_microphone_stops(page, client, then):
    page.add_init_script("""
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        window.tracks = [];
        navigator.mediaDevices.getUserMedia = (wanted) => open(wanted).then((got) => (tracks.push(...got.getTracks()), got));
    """)
    page.goto(str(client.base_url))
    if then == "a second click":
        page.dblclick("#record")
    else:
        page.click("#record")
        expect(page.locator("#elapsed")).to_have_text("0:01")
        page.select_option("#task", "cold")
    page.wait_for_function("() => tracks.length && tracks.every((track) => track.readyState === 'ended')")


@pytest.mark.skipif(not shutil.which("geckodriver"), reason="needs Firefox and geckodriver")
def test_both_pages_in_firefox_with_the_mouse(client, tmp_path):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    recording = save(tmp_path / "site" / "a.aiff", sea(40, [10, 30]))
    run("earbone", "scan", "orca", recording.parent, "--out", tmp_path / "out", "--workers=1")
    service = webdriver.FirefoxService(shutil.which("geckodriver"))
    with webdriver.Firefox(options, service) as firefox, reviewing(tmp_path / "out") as review:

        def click(selector):
            eventually(lambda: any(found.is_displayed() for found in firefox.find_elements("css selector", selector)))
            webdriver.ActionChains(firefox).pause(0.6).click(firefox.find_element("css selector", selector)).perform()

        firefox.set_window_size(1200, 1200)
        firefox.get(str(client.base_url))
        click("summary")
        firefox.find_element("id", "file").send_keys(str(recording))
        click("#events button:nth-child(2)")
        eventually(lambda: firefox.execute_script("return player.currentTime > 26 && player.duration == 40"))
        firefox.get(review.address)
        click("#no")
        webdriver.ActionChains(firefox).pause(0.6).send_keys(" ").perform()
        click("#player")
        webdriver.ActionChains(firefox).pause(0.6).send_keys("y").perform()
        eventually(lambda: [row["label"] for row in table(tmp_path / "out/review/labels.csv")] == ["noise", "orca"])


def test_the_key_other_tasks_and_the_microphone(page, store, add_version):
    add_version("1", task="sleepiness", scope="clip", target=Value(lowest=1, highest=9))
    with server(store.root, api_key="secret") as client:
        assert {client.post(f"/page/orca/{route}", content=b"x").status_code for route in ("view", "result")} == {401}
        page.goto(str(client.base_url))
        page.fill("#key", "wrong\u2019")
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
    assert len(picture.cells()) <= 2**13
    assert (rows.mean() + 0.5) * picture.top_hz / picture.rows == pytest.approx(3030, abs=40)
    assert np.array([columns.min(), columns.max()]) * picture.column_s == pytest.approx(
        [60 * minutes - 20, 60 * minutes - 10], abs=2 * picture.column_s + 0.05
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


def test_a_dropped_folder_gives_the_files_that_the_commands_take():
    script = (ROOT / "service/earbone_service/pages/static/inputs.js").read_text("utf-8")
    pattern = re.search(r"const AUDIO =\s+/(.*)/i;", script)[1]
    assert {suffix for suffix in AUDIO_SUFFIXES | CLUTTER_SUFFIXES if re.search(pattern, suffix)} == AUDIO_SUFFIXES
