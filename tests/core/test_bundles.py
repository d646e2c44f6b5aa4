import json
import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import earbone
from earbone import BundleError, NotFoundError
from earbone.bundle import folder
from earbone.bundle.folder import CARD, MANIFEST
from support import EXAMPLE, ROOT, run


def test_a_stored_bundle_scores_as_its_source(orca, store, add_version):
    path = add_version("copy")
    assert earbone.load("orca", "copy", models=store.root).predict(EXAMPLE).channels == orca.predict(EXAMPLE).channels
    assert {file.suffix for file in path.iterdir()} == {".json", ".md", ".npy", ".onnx"}


@pytest.mark.parametrize("pattern", ["*.onnx", "*.npy", CARD, MANIFEST])
@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_a_damaged_bundle_is_refused_by_name(store, add_version, pattern, harm):
    file = next(add_version("v1").glob(pattern))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.unlink() if harm == "delete" else file.write_bytes(content if harm == "flip" else content[:3])
    with pytest.raises(BundleError, match=f"orca/v1 is damaged.*{file.name}"):
        store.load("orca", "v1")


def edit_manifest(path, change):
    document = json.loads((path / MANIFEST).read_text())
    change(document)
    (path / MANIFEST).write_text(json.dumps(document))


def test_an_edited_number_is_noticed_and_other_indentation_is_not(store, add_version):
    path = add_version("v1")
    edit_manifest(path, lambda document: None)
    assert store.load("orca", "v1").version == "v1"
    edit_manifest(path, lambda document: document["model"]["target"].update(threshold=0.123))
    with pytest.raises(BundleError, match="digest"):
        store.load("orca", "v1")


def test_a_newer_format_is_refused_by_name(store, add_version):
    edit_manifest(add_version("v1"), lambda document: document.update(format=99, unheard_of=1))
    with pytest.raises(BundleError, match=r"orca/v1 has format 99.*Upgrade"):
        store.load("orca", "v1")


def test_a_model_that_computes_something_else_fails_its_probe(orca, store, add_version):
    embedder = orca.manifest.model.embedder
    changed = embedder.front_ends["logmel"].model_copy(update={"highest_db": 2.0})
    add_version("v1", embedder=embedder.model_copy(update={"front_ends": embedder.front_ends | {"logmel": changed}}))
    with pytest.raises(BundleError, match="orca/v1 fails its probe"):
        store.load("orca", "v1")


def test_a_new_bundle_does_not_replace_the_shipped_one_until_it_is_chosen(orca, store, add_version):
    add_version("0first")
    assert store.active("orca") == orca.manifest.version
    store.use("orca", "0first")
    assert earbone.load("orca", models=store.root).manifest.version == "0first"


def test_only_a_synthetic_bundle_gives_way_by_itself(store, add_version):
    add_version("c", "mine", synthetic=True)
    assert store.active("mine") == "c"
    add_version("b", "mine")
    add_version("a", "mine")
    assert store.active("mine") == "b"


def test_a_damaged_bundle_cannot_be_chosen(orca, store, add_version):
    (add_version("v1") / CARD).unlink()
    with pytest.raises(BundleError):
        store.use("orca", "v1")
    assert store.active("orca") == orca.manifest.version


@pytest.mark.parametrize(("task", "version"), [("..", None), ("orca", "../orca"), ("orca/..", None), ("orca", "none")])
def test_names_are_not_paths(store, task, version):
    with pytest.raises(NotFoundError):
        store.load(task, version)


def test_two_trainers_may_store_the_same_bundle_at_once(orca, store):
    manifest = orca.manifest.model_copy(update={"task": "mine"})
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(store.add, [manifest] * 2, ["A card"] * 2))
    store.add(manifest, "A card")
    assert sorted(os.listdir(store.root / "mine")) == sorted(["ACTIVE", manifest.version])
    with pytest.raises(BundleError, match="Cannot write"):
        store.add(manifest.model_copy(update={"terms": "Other terms"}), "A card")
    assert store.load("mine").terms == manifest.terms


def test_a_full_disk_leaves_nothing_behind(store, add_version, monkeypatch):
    add_version("a", "mine", synthetic=True)
    write = folder.write_durably
    monkeypatch.setattr(
        folder, "write_durably", lambda p, content: write(p.parent / "/dev/full" if p.suffix == ".onnx" else p, content)
    )
    with pytest.raises(BundleError, match="Cannot write"):
        add_version("b", "mine")
    assert sorted(os.listdir(store.root / "mine")) == ["ACTIVE", "a"]
    assert store.load("mine").version == "a"


@pytest.mark.parametrize("writes", [1, 5, 100])
def test_a_kill_while_writing_loses_nothing(store, add_version, writes):
    add_version("a", "mine", synthetic=True)
    script = f"""
import os, itertools, earbone
from earbone.bundle.store import Store
count, fsync = itertools.count(1), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if next(count) == {writes} else fsync(file)
os.replace = lambda *_: os.kill(os.getpid(), 9)
Store({str(store.root)!r}).add(earbone.load("orca").manifest.model_copy(update=dict(task="mine", version="b")), "")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert store.load("mine").version == "a"
    assert "FAILED" not in run("earbone", "models", "verify", "--models", store.root).stdout


@pytest.mark.parametrize(("device", "cause"), [("gpu", "cpu or cuda"), ("cuda", "EARBONE_DEVICE is 'cuda', but")])
def test_a_device_that_is_not_there_is_refused_and_not_replaced(store, monkeypatch, device, cause):
    monkeypatch.setenv("EARBONE_DEVICE", device)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(BundleError, match=cause):
        store.load("orca")


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    script = """
import os, sys
seen = []
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime" and seen.append(os.getenv("ORT_DISABLE_TELEMETRY")))
import earbone
earbone.load("orca")
print(seen[0], [name for name in ("torch", "scipy", "sklearn", "librosa") if name in sys.modules])
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1 []\n"


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64-static"), reason="needs QEMU")
def test_int8_is_right_on_a_processor_without_vnni(orca):
    script = f"import earbone; print(*[w.score for w in earbone.load('orca').predict({str(EXAMPLE)!r}, windows=True).windows])"
    # Some of NumPy 2.0's own AVX2 code gives nonsense under QEMU.
    qemu = ["qemu-x86_64-static", "-cpu", "Haswell", "-E", "NPY_DISABLE_CPU_FEATURES=AVX2 FMA3"]
    emulated = subprocess.check_output([*qemu, sys.executable, "-c", script])
    native = [window.score for window in orca.predict(EXAMPLE, windows=True).windows]
    assert [float(score) for score in emulated.split()] == pytest.approx(native, abs=0.01)


def test_the_shipped_bundle_is_small_and_states_its_terms(orca):
    path = ROOT / "models" / "orca" / orca.manifest.version
    assert sum(file.stat().st_size for file in path.iterdir()) < 10**7
    assert "CC BY-NC-SA 4.0" in orca.manifest.terms
    assert "Woods Hole" in (path / CARD).read_text()
