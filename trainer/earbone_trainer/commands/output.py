"""What the commands print and write."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from earbone.bundle.manifest import Evaluation, Manifest
from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.progress import say
from earbone.result import Notice
from earbone_trainer.reporting.tables import metrics_table


def print_metrics(notices: Sequence[Notice], evaluations: Sequence[Evaluation], *, as_json: bool = False) -> None:
    """As JSON, only the first evaluation."""
    if as_json:
        for notice in notices:
            say(notice.message)
        print(evaluations[0].model_dump_json())
    else:
        print(*(notice.message for notice in notices), *map(metrics_table, evaluations), sep="\n\n")


def print_saved(store: Store, manifest: Manifest) -> None:
    print(f"\nSaved {store.locate(manifest.task, manifest.version)}")
    if store.active(manifest.task) == manifest.version:
        print(f"It is now the active bundle of '{manifest.task}'.")
        return
    command = ["earbone", "models", "use", manifest.task, manifest.version]
    if store.root != Store().root:
        command += ["--models", str(store.root)]
    print(f"To serve it: {shlex.join(command)}")


def require_folders(*files: Path | None) -> None:
    for file in filter(None, files):
        if not file.parent.is_dir():
            raise EarboneError("unwritable", f"Cannot write {file}: its folder does not exist.")


def write_text(path: Path, text: str, what: str) -> None:
    path.write_text(text, "utf-8", "surrogateescape")
    say(f"{what}: {path}")
