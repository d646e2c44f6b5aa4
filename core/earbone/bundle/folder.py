"""Reads and writes one bundle's folder."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from earbone.bundle.manifest import Manifest
from earbone.bundle.migrations import FORMAT, migrate
from earbone.errors import BundleError

MANIFEST = "manifest.json"
CARD = "MODEL_CARD.md"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest(document: dict[str, Any]) -> str:
    """Of the content, so that line endings and indentation do not matter."""
    return _sha256(json.dumps(document, sort_keys=True).encode())


def dated_version(draft: Manifest) -> Manifest:
    """Named by its date and its content."""
    content = _digest(draft.model_dump(mode="json", context={}))
    return draft.model_copy(update={"version": f"{draft.created[:10].replace('-', '')}-{content[:8]}"})


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_bundle(folder: Path, manifest: Manifest, card: str) -> None:
    """The folder appears whole or not at all. It is no fault if the very same bundle is there already."""
    files = {CARD: card.encode()}
    document = {"format": FORMAT, **manifest.model_dump(mode="json", context=files)}
    document["checksums"] = {name: _sha256(content) for name, content in sorted(files.items())}
    document["digest"] = _digest(document)
    files[MANIFEST] = json.dumps(document, indent=1).encode() + b"\n"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder.parent) as scratch:
            draft = Path(scratch, folder.name)  # unlike `scratch`, readable by the service's user
            draft.mkdir()
            for name, content in files.items():
                write_durably(draft / name, content)
            _move_into_place(draft, folder)
    except OSError as error:
        raise BundleError("bundle_not_written", f"Cannot write the bundle {folder}: {error.strerror}.") from error


def _move_into_place(draft: Path, folder: Path) -> None:
    try:
        draft.rename(folder)
    except OSError:
        is_same = folder.is_dir() and (folder / MANIFEST).read_bytes() == (draft / MANIFEST).read_bytes()
        if not is_same:
            raise


def read_bundle(folder: Path) -> Manifest:
    """The bundle in `<task>/<version>/`, once its checksums and its probe are right."""
    name = f"{folder.parent.name}/{folder.name}"
    try:
        document = json.loads((folder / MANIFEST).read_bytes())
        found = document["format"]
        if found > FORMAT:
            cause = f"Bundle {name} has format {found}, and this Earbone reads up to {FORMAT}."
            raise BundleError("bundle_too_new", f"{cause} Upgrade Earbone.")
        manifest = _verified(folder, document)
        if f"{manifest.task}/{manifest.version}" != name:
            cause = f"The folder {name} holds bundle {manifest.task}/{manifest.version}."
            raise BundleError("bundle_misplaced", f"{cause} Rename the folder to match.")
        failures = manifest.probe.failures(manifest.model)
    except BundleError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base
        cause = f"Bundle {name} is damaged: {_explained(error)}."
        raise BundleError("bundle_damaged", f"{cause} Copy it again, or use another version.") from error
    if failures:
        cause = f"Bundle {name} fails its probe: {', '.join(failures)} scores differently here than in training."
        raise BundleError("bundle_probe_failed", f"{cause} Reinstall onnxruntime and numpy, or train it again.")
    return manifest


def _verified(folder: Path, document: dict[str, Any]) -> Manifest:
    if document.pop("digest") != _digest(document):
        raise ValueError(f"{MANIFEST} does not match its digest")
    files = {}
    for name, checksum in document.pop("checksums").items():
        files[name] = (folder / Path(name).name).read_bytes()
        if _sha256(files[name]) != checksum:
            raise ValueError(f"{name} does not match its checksum")
    migrate(document, document.pop("format"))
    return Manifest.model_validate(document, context=files)


def _explained(error: Exception) -> str:
    match error:
        case OSError(filename=str(path)):
            return f"cannot read {Path(path).name} ({error.strerror})"
        case json.JSONDecodeError() | UnicodeDecodeError():
            return f"{MANIFEST} is not whole JSON"
        case KeyError():
            return f"{MANIFEST} lacks {error}"
    return str(error)
