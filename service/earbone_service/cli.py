"""The `earbone` command. Its work is imported late, so that `--help` is quick."""

from typing import Annotated

from typer import Argument, Exit, Option

import earbone
from earbone.command import DEFAULT_MODELS, Command, ModelsOption
from earbone.parallel import usable_cores
from earbone_service import models_cli
from earbone_service.format_names import Format

app = Command("Score audio for orca activity, a cold or sleepiness.")
app.add_typer(models_cli.app, name="models")


@app.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Run the HTTP service."""
    from earbone_service.api.server import run_server

    run_server(host, port, models)


@app.command()
def predict(
    task: Annotated[str, Argument(metavar="TASK")],
    files: Annotated[list[str], Argument(metavar="FILE...", help="Audio files, or - for standard input.")],
    form: Annotated[Format, Option("--format")] = Format.TABLE,
    windows: Annotated[bool, Option("--windows", help="Give each window's score too.")] = False,
    threshold: Annotated[float | None, Option(help="From 0 to 1. By default the bundle's own.")] = None,
    version: Annotated[str | None, Option(help="By default the active one.")] = None,
    threads: Annotated[int | None, Option(min=1, metavar="N", help="By default one for each core.")] = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Score audio files. If one is refused the others go on, and the exit status is 1."""
    from earbone_service.batch import print_predictions

    predictor = earbone.load(task, version, models=models)
    if not print_predictions(predictor, files, form, threshold, threads or usable_cores(), windows=windows):
        raise Exit(1)
