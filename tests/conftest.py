import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import earbone
from earbone.bundle.store import Store

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EARBONE_") and name != "EARBONE_TEST_DATA"]:
            patch.delenv(name)
        patch.setenv("EARBONE_MODELS", str(tmp_path_factory.mktemp("no-models")))
        patch.setenv("EARBONE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def orca(_away_from_the_users_files):
    return earbone.load("orca")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("EARBONE_TEST_DATA", "unset"))
    if not folder.is_dir():
        pytest.skip("EARBONE_TEST_DATA does not name a folder of real audio")
    return folder.resolve()


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    """The synthetic example corpus of each task."""
    from earbone_trainer.commands.example_data import write_example_corpus

    folder = tmp_path_factory.mktemp("corpora")
    for task in ("orca", "cold", "sleepiness", "events"):
        write_example_corpus(task, folder / task)
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=microphone)


@pytest.fixture
def page(browser):
    """It fails the test if a script fails, or if it asks for anything beyond loopback."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "models")


@pytest.fixture
def add_version(orca, store):
    """Stores the shipped model again, under another name."""

    def add(version, task="orca", synthetic=False, **model_changes):
        manifest = orca.manifest
        changes = {
            "task": task,
            "version": version,
            "training": manifest.training.model_copy(update={"synthetic": synthetic}),
            "model": manifest.model.model_copy(update=model_changes),
        }
        store.add(manifest.model_copy(update=changes), card="A card")
        return store.root / task / version

    return add
