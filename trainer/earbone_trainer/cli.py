"""The `earbone-train` command line. The work is imported late, so that `--help` is quick."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from earbone.command import DEFAULT_MODELS, Command, ModelsOption, Task, ThresholdOption, VersionOption
from earbone.errors import EarboneError
from earbone_trainer import api
from earbone_trainer.corpus.rows import CorpusSource, Unmarked

app = Command("Turn labelled audio into model bundles.")

RecipeName = Annotated[
    str,
    Argument(
        metavar="RECIPE",
        help="A TOML file, or orca, cold, sleepiness, events, quick, orca-2019, sleepiness-2019 or cold-2017.",
    ),
]
Data = Annotated[Path, Option(metavar="PATH", help="A label table, an annotation file, or a corpus's folder.")]
Audio = Annotated[Path | None, Option(metavar="DIR", help="Where the audio is, if not where the layout has it.")]
Recordings = Annotated[str, Option(metavar="PATTERN", help="Which of Coswara's recordings to use.")]
Skip = Annotated[bool, Option("--skip-unusable", help="List the rows that cannot be used, and go on without them.")]
LabelColumn = Annotated[
    str | None, Option(metavar="NAME", help="The labels' column, or none if every mark is of the one class.")
]
UnmarkedOption = Annotated[
    Unmarked | None, Option(help="What annotations leave unmarked. By default background, except in DCLDE's table.")
]
Merge = Annotated[
    list[str] | None,
    Option("--set", metavar="target.merge=...", help="Join the data's labels into the bundle's classes."),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in tuning.folds=5.")
]
Only = Annotated[list[str] | None, Option(metavar="PATTERN", help="Keep only these subsystems, as in '*-fisher-svm'.")]
AsJson = Annotated[bool, Option("--json", help="Print the figures as JSON.")]
CacheFolder = Annotated[
    Path, Option("--cache", envvar="EARBONE_CACHE", metavar="DIR", help="For decoded audio and fitted stages.")
]
CacheSize = Annotated[float, Option(envvar="EARBONE_CACHE_GIB", min=0, help="The cache is cut to this after a run.")]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Give figures for each value of this column too.")]
Split = Annotated[str | None, Option(metavar="NAME", help="train, devel, test or all. By default devel, or else test.")]


@app.command()
def fit(
    recipe: RecipeName,
    data: Data,
    task: Annotated[str | None, Option(metavar="NAME", help="By default the recipe's own.")] = None,
    about: Annotated[
        Path | None, Option(metavar="FILE", help="TOML for the model card: data, credit, terms, trials and limits.")
    ] = None,
    settings: Settings = None,
    only: Only = None,
    audio: Audio = None,
    recordings: Recordings = CorpusSource.recordings,
    label_column: LabelColumn = None,
    unmarked: UnmarkedOption = None,
    skip_unusable: Skip = False,
    models: ModelsOption = DEFAULT_MODELS,
    cache_folder: CacheFolder = api.DEFAULT_CACHE,
    cache_gib: CacheSize = api.DEFAULT_CACHE_GIB,
) -> None:
    """Train a recipe. The bundle is stored with a report beside it, and predictions for any test rows."""
    stored = api.fit(
        recipe,
        CorpusSource(data, audio, recordings, skip_unusable, label_column, unmarked),
        task=task,
        settings=settings or [],
        only=only or [],
        about=about,
        models=models,
        cache=cache_folder,
        cache_gib=cache_gib,
    )
    from earbone.bundle.store import Store
    from earbone_trainer.commands.output import print_metrics, print_saved

    print_metrics(stored.manifest.notices, stored.evaluations)
    print_saved(Store(models), stored.manifest)


@app.command()
def evaluate(
    task: Task,
    data: Data,
    split: Split = None,
    by: By = None,
    settings: Merge = None,
    version: VersionOption = None,
    threshold: ThresholdOption = None,
    scan: Annotated[
        Path | None, Option(metavar="DIR", help="Take annotated recordings' scores from this stored scan.")
    ] = None,
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", min=1000, max=384_000, help="Score as if recorded at this rate.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write each clip's prediction, or each call and false event, as CSV.")
    ] = None,
    as_json: AsJson = False,
    audio: Audio = None,
    recordings: Recordings = CorpusSource.recordings,
    label_column: LabelColumn = None,
    unmarked: UnmarkedOption = None,
    skip_unusable: Skip = False,
    models: ModelsOption = DEFAULT_MODELS,
    cache_folder: CacheFolder = api.DEFAULT_CACHE,
    cache_gib: CacheSize = api.DEFAULT_CACHE_GIB,
) -> None:
    """Measure a stored bundle on labelled audio."""
    from earbone.target import parse_threshold

    measurement = api.evaluate(
        task,
        CorpusSource(data, audio, recordings, skip_unusable, label_column, unmarked),
        version=version,
        threshold=parse_threshold(threshold),
        scan=scan,
        settings=settings or [],
        split=split,
        by=by or [],
        sample_rate=sample_rate,
        report=report,
        predictions=predictions,
        models=models,
        cache=cache_folder,
        cache_gib=cache_gib,
    )
    if measurement:
        from earbone_trainer.commands.output import print_metrics

        print_metrics(measurement.notices, [measurement], as_json=as_json)


@app.command()
def compare(
    task: Task,
    first: Annotated[str, Argument(metavar="VERSION")],
    second: Annotated[str, Argument(metavar="VERSION")],
    data: Data,
    split: Split = None,
    by: By = None,
    settings: Merge = None,
    as_json: AsJson = False,
    audio: Audio = None,
    recordings: Recordings = CorpusSource.recordings,
    label_column: LabelColumn = None,
    unmarked: UnmarkedOption = None,
    skip_unusable: Skip = False,
    models: ModelsOption = DEFAULT_MODELS,
    cache_folder: CacheFolder = api.DEFAULT_CACHE,
    cache_gib: CacheSize = api.DEFAULT_CACHE_GIB,
) -> None:
    """Say which of two versions is better on the same rows, and how sure that is."""
    with api.open_cache(cache_folder, cache_gib, "adapt") as cache:
        from earbone.bundle.store import Store
        from earbone_trainer.commands.compare import compare

        store = Store(models)
        source = CorpusSource(data, audio, recordings, skip_unusable, label_column, unmarked)
        versions = store.load(task, first), store.load(task, second)
        comparison = compare(*versions, source, settings or [], split, by or [], cache)
    print(comparison.model_dump_json() if as_json else comparison.as_text())


@app.command()
def crossval(
    recipe: RecipeName,
    data: Data,
    folds: Annotated[int, Option(min=2, metavar="N", help="As many as there are groups leaves one out at a time.")] = 5,
    report: Annotated[Path | None, Option(metavar="FILE", help="By default crossval-DATE-TIME.html.")] = None,
    by: By = None,
    as_json: AsJson = False,
    settings: Settings = None,
    only: Only = None,
    audio: Audio = None,
    recordings: Recordings = CorpusSource.recordings,
    label_column: LabelColumn = None,
    unmarked: UnmarkedOption = None,
    skip_unusable: Skip = False,
    cache_folder: CacheFolder = api.DEFAULT_CACHE,
    cache_gib: CacheSize = api.DEFAULT_CACHE_GIB,
) -> None:
    """Measure a recipe by cross-validation over whole groups. No bundle is stored."""
    measurement = api.crossval(
        recipe,
        CorpusSource(data, audio, recordings, skip_unusable, label_column, unmarked),
        folds=folds,
        settings=settings or [],
        only=only or [],
        by=by or [],
        report=report or f"crossval-{datetime.now():%Y%m%d-%H%M%S}.html",
        cache=cache_folder,
        cache_gib=cache_gib,
    )
    from earbone_trainer.commands.output import print_metrics

    print_metrics(measurement.notices, [measurement], as_json=as_json)


@app.command()
def adapt(
    task: Task,
    data: Data,
    background: Annotated[
        Path | None, Option(metavar="PATH", help="Audio of the site with no event in it, to set the threshold by.")
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None, Option(min=0, metavar="N", help="The budget on that audio. By default 1.")
    ] = None,
    version: VersionOption = None,
    threshold: ThresholdOption = None,
    settings: Merge = None,
    audio: Audio = None,
    label_column: LabelColumn = None,
    unmarked: UnmarkedOption = None,
    skip_unusable: Skip = False,
    models: ModelsOption = DEFAULT_MODELS,
    cache_folder: CacheFolder = api.DEFAULT_CACHE,
    cache_gib: CacheSize = api.DEFAULT_CACHE_GIB,
) -> None:
    """Make a new version of a bundle from your own labels. False alarms alone are enough."""
    if false_alarms_per_hour is not None and background is None:
        raise EarboneError("invalid_parameter", "A budget of false alarms needs audio to count them in: --background.")
    if threshold and background:
        raise EarboneError("invalid_parameter", "--threshold and --background both set the threshold. Give one.")
    with api.open_cache(cache_folder, cache_gib, "adapt") as cache:
        from earbone.bundle.store import Store
        from earbone.target import parse_threshold
        from earbone_trainer.adapting.budget import Budget
        from earbone_trainer.commands.adapt import adapt

        per_hour = 1 if false_alarms_per_hour is None else false_alarms_per_hour
        budget = Budget.of(background, per_hour) if background else None
        source = CorpusSource(data, audio, skip_unusable=skip_unusable, label_column=label_column, unmarked=unmarked)
        adapt(Store(models), task, version, parse_threshold(threshold), source, settings or [], budget, cache)


@app.command()
def example_data(task: Task, folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write a small synthetic corpus for orca, cold, sleepiness or events, to try the trainer on."""
    api.require_extra()
    from earbone_trainer.commands.example_data import write_example_corpus

    write_example_corpus(task, folder)
    print(f"Wrote synthetic audio. To train on it: earbone-train fit {task} --data {shlex.quote(str(folder))}")
