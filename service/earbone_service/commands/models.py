"""The `earbone models` commands."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from earbone.command import DEFAULT_MODELS, Command, ModelsOption, Task, VersionOption
from earbone.errors import EarboneError

app = Command("List, check and choose bundles.")


@app.callback()
def _models_before_the_command(models: ModelsOption = DEFAULT_MODELS) -> None:
    os.environ["EARBONE_MODELS"] = str(models)


@app.command("list")
def list_versions(models: ModelsOption = DEFAULT_MODELS) -> None:
    """List every version of every task. A star marks the active ones."""
    from earbone.bundle.store import Store

    store = Store(models)
    for task in store.tasks():
        for version, folder in store.versions(task).items():
            print(f"{'*' if version == store.active(task) else ' '} {task}  {version}  {folder}")


@app.command()
def show(
    task: Task,
    version: VersionOption = None,
    as_json: Annotated[bool, Option("--json", help="Print what /models/TASK gives.")] = False,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Print a bundle's model card."""
    from earbone.bundle.folder import CARD
    from earbone.bundle.store import Store
    from earbone_service.api.catalogue import describe_task
    from earbone_service.api.registry import Registry

    registry = Registry(Store(models))
    registry.version(task, version)
    if as_json:
        print(describe_task(registry, task, version).model_dump_json(indent=2))
    else:
        print(Path(registry.store.locate(task, version), CARD).read_text("utf-8"), end="")


@app.command()
def verify(models: ModelsOption = DEFAULT_MODELS) -> None:
    """Check every bundle's checksums and probe. The exit status is 1 if any fails."""
    from earbone.bundle.store import Store

    store = Store(models)
    all_sound = True
    for task in store.tasks():
        for version in dict.fromkeys([*store.versions(task), store.active(task)]):
            try:
                store.load(task, version)
                print(f"ok      {task}  {version}")
            except EarboneError as error:
                all_sound = False
                print(f"FAILED  {task}  {version}  {error}")
    raise Exit(0 if all_sound else 1)


@app.command()
def use(
    task: Task, version: Annotated[str, Argument(metavar="VERSION")], models: ModelsOption = DEFAULT_MODELS
) -> None:
    """Make a version the active one. A running service follows at its next request."""
    from earbone.bundle.store import Store

    Store(models).use(task, version)
    print(f"{task} now uses {version}.")
