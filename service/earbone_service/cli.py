"""The `earbone` command. Its work is imported late, so that `--help` is quick."""

import gc
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import earbone
from earbone.command import DEFAULT_MODELS, Command, ModelsOption, Task, ThresholdOption, VersionOption
from earbone.parallel import usable_cores
from earbone_service.commands.models import app as models_app
from earbone_service.formats.names import Format

if TYPE_CHECKING:
    from earbone.predictor import Predictor

app = Command("Score audio for orca activity, a cold or sleepiness.")
app.add_typer(models_app, name="models")

Windows = Annotated[bool, Option("--windows", help="Give each window's score too.")]
_BOUT_HELP = "Events this close together are one bout."
_FILES_HELP = "Audio files, folders of them, or - for standard input."
PerCore = Annotated[int | None, Option(min=1, metavar="N", help="By default one for each core.")]


def _load(task: str, version: str | None, models: Path, threshold: list[str] | None) -> "Predictor":
    from earbone.target import parse_threshold

    return earbone.load(task, version, models=models).with_threshold(parse_threshold(threshold))


@app.command()
def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Run the HTTP service."""
    from earbone_service.api.server import run_server

    run_server(host, port, models)


@app.command()
def predict(
    task: Task,
    files: Annotated[list[str] | None, Argument(metavar="FILE...", help=_FILES_HELP)] = None,
    table: Annotated[
        Path | None, Option(metavar="STUDY.csv", help="Score the files that it lists, and keep its other columns.")
    ] = None,
    form: Annotated[Format, Option("--format", help=f"One of {', '.join(Format)}.")] = Format.TABLE,
    windows: Windows = False,
    threshold: ThresholdOption = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the spectrogram, scores and events.")] = None,
    version: VersionOption = None,
    threads: PerCore = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Score audio files. If one is refused the others go on, and the exit status is 1."""
    from earbone_service.commands.inputs import list_inputs
    from earbone_service.commands.predict import print_predictions

    predictor = _load(task, version, models, threshold)
    inputs = list_inputs(files or [], table)
    if not print_predictions(predictor, inputs, form, threads or usable_cores(), windows=windows, png=plot):
        raise Exit(1)


@app.command()
def embed(
    task: Task,
    files: Annotated[list[str], Argument(metavar="FILE...", help=_FILES_HELP)],
    out: Annotated[Path, Option(metavar="FILE.npz", help="For NumPy. It is replaced if it is there.")],
    windows: Annotated[bool, Option("--windows", help="A row for each window and channel, not each file.")] = False,
    version: VersionOption = None,
    threads: PerCore = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Write each encoder's embeddings. If a file is refused the others go on, and the exit status is 1."""
    from earbone_service.commands.embed import write_embeddings
    from earbone_service.commands.inputs import list_inputs

    predictor = earbone.load(task, version, models=models)
    if not write_embeddings(predictor, list_inputs(files).files, out, threads or usable_cores(), windows=windows):
        raise Exit(1)


@app.command()
def scan(
    task: Task,
    source: Annotated[str, Argument(metavar="SOURCE", help="A folder, a quoted glob, or a URL such as s3://...")],
    out: Annotated[Path, Option(metavar="DIR", help="For the result. Name it again to resume.")],
    workers: PerCore = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    threshold: ThresholdOption = None,
    bout_gap: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help=f"{_BOUT_HELP} By default 600, plus a duty cycle's pause.")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Of recordings' times that state none.")] = None,
    time_pattern: Annotated[str | None, Option(metavar="PATTERN", help="Such as %Y-%m-%d_%H%M.")] = None,
    version: VersionOption = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Find the events in an archive. Run again, it keeps its settings and scores only new and changed files."""
    from earbone.bundle.store import Store
    from earbone.target import parse_threshold
    from earbone_service.scan import run

    choices = run.Choices(version, parse_threshold(threshold), bout_gap, timezone, time_pattern)
    if not run.scan(task, source, out, choices, Store(models), workers or usable_cores(), scheduler):
        raise Exit(1)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="SCAN_DIR...", help="One for each site.")],
    out: Annotated[Path, Option(metavar="REPORT.html", help="Its CSV tables are written beside it.")],
    timezone: Annotated[
        list[str] | None,
        Option(metavar="[SITE=]ZONE", help="For days and hours. By default the scan's --timezone, or else UTC."),
    ] = None,
    position: Annotated[
        list[str] | None, Option(metavar="[SITE=]LAT,LON", help="In degrees north and east, for sunrise and sunset.")
    ] = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Write a season's report: effort, presence by day and by hour, encounters, and what the review found."""
    from earbone_service.report.run import write_report

    gc.disable()  # a season is a million small tuples and no cycles, which the collector would walk over and over
    write_report(folders, out, timezone or [], position or [], models)


@app.command()
def review(
    folder: Annotated[Path, Argument(metavar="SCAN_DIR")],
    port: Annotated[int, Option(min=0, max=65535, help="By default any that is free.")] = 0,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Listen to a scan's events in a local page, and label them."""
    from earbone_service.review.server import run_review

    run_review(folder, port, models)


@app.command()
def watch(
    sites: Annotated[Path, Argument(metavar="SITES.toml", help="The sites, and where their alerts go.")],
    host: Annotated[
        str | None, Option(help="The dashboard's address. By default the file's, or else loopback.")
    ] = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Follow many live streams, store what they hear, send alerts and serve a dashboard."""
    from earbone_service.watch.run import watch_sites

    watch_sites(sites, host, models)


@app.command()
def listen(
    task: Task,
    source: Annotated[
        str, Argument(metavar="SOURCE", help="An HLS playlist, an HTTP stream, or - for standard input.")
    ],
    webhook: Annotated[
        str | None, Option(metavar="URL", envvar="EARBONE_WEBHOOK", help="Gets a POST as each bout starts.")
    ] = None,
    clips: Annotated[Path | None, Option(metavar="DIR", help="Save each event's audio here.")] = None,
    threshold: ThresholdOption = None,
    bout_gap: Annotated[float, Option(min=0, metavar="SECONDS", help=_BOUT_HELP)] = 600,
    dead_after: Annotated[float, Option(min=1, metavar="SECONDS", help="Without sound, the stream is dead.")] = 30,
    windows: Windows = False,
    rate: Annotated[int | None, Option(min=1, metavar="HZ", help="Standard input is raw 16-bit samples.")] = None,
    channels: Annotated[int, Option(min=1, max=1024, metavar="N", help="Of raw samples.")] = 1,
    start: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%dT%H:%M:%S%z"], metavar="TIME", help="Of replayed audio, as 2024-05-01T06:30:00Z."),
    ] = None,
    version: VersionOption = None,
    models: ModelsOption = DEFAULT_MODELS,
) -> None:
    """Follow a live stream, and print its events as JSON lines."""
    from earbone_service.live.listen import Options, print_events
    from earbone_service.live.sources import open_source

    predictor = _load(task, version, models, threshold)
    options = Options(bout_gap, dead_after, windows, clips, start.timestamp() if start else None)
    print_events(predictor, open_source(source, rate, channels), options, webhook)
