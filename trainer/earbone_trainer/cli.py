"""The `earbone-train` command. Its work is imported late, so that `--help` is quick."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from earbone.command import DEFAULT_MODELS, Command, ModelsOption
from earbone.errors import EarboneError
from earbone_trainer.progress import say

if TYPE_CHECKING:
    from earbone_trainer.cache import Cache

app = Command("Turn labelled audio into model bundles.")

RecipeArgument = Annotated[str, Argument(metavar="RECIPE", help="A built-in recipe's name, or a TOML file.")]
DataOption = Annotated[Path, Option(metavar="PATH", help="A label table, or a corpus's folder.")]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in tuning.folds=5.")
]
CacheOption = Annotated[
    Path, Option("--cache", envvar="EARBONE_CACHE", metavar="DIR", help="For decoded audio and fitted stages.")
]
CacheSizeOption = Annotated[
    float, Option(envvar="EARBONE_CACHE_GIB", min=0, help="The cache is cut to this size after each run.")
]
_DEFAULT_CACHE, _DEFAULT_CACHE_GIB = Path("~/.cache/earbone"), 20


@contextmanager
def _open_cache(folder: Path, size_gib: float) -> Iterator[Cache]:
    if not all(map(find_spec, ("librosa", "sklearn"))):
        remedy = "In the repository, run: pip install '.[train]'"
        raise EarboneError("missing_extra", f"The training libraries are not installed. {remedy}")
    from earbone_trainer.cache import Cache

    cache = Cache(folder.expanduser(), size_gib * 2**30)
    yield cache
    cache.prune()


@app.command()
def fit(
    recipe_name: RecipeArgument,
    data: DataOption,
    task: Annotated[str | None, Option(metavar="NAME", help="By default the recipe's own.")] = None,
    settings: SetOption = None,
    about: Annotated[
        Path | None, Option(metavar="FILE", help="TOML for the model card: data, credit, terms and limits.")
    ] = None,
    models: ModelsOption = DEFAULT_MODELS,
    cache_folder: CacheOption = _DEFAULT_CACHE,
    cache_gib: CacheSizeOption = _DEFAULT_CACHE_GIB,
) -> None:
    """Train a recipe and store the bundle."""
    with _open_cache(cache_folder, cache_gib) as cache:
        from earbone.bundle.store import Store
        from earbone_trainer.corpus.prepare import prepare_corpus
        from earbone_trainer.fit import fit_bundle
        from earbone_trainer.recipe import load_recipe
        from earbone_trainer.reporting.card import figures_table, load_about

        recipe = load_recipe(recipe_name, [*(settings or []), *[f"task={task}"] * bool(task)])
        store, notes = Store(models), load_about(about)
        store.require_writable(recipe.task)
        manifest, card = fit_bundle(recipe, prepare_corpus(recipe, data, cache), notes, cache)
        is_active = store.add(manifest, card)
    for notice in manifest.notices:
        print(notice.message, end="\n\n")
    print(*map(figures_table, manifest.metrics.values()), sep="\n\n", end="\n\n")
    print(f"Saved {store.locate(manifest.task, manifest.version)}")
    if is_active:
        print(f"It is now the active bundle of '{manifest.task}'.")
    else:
        where = "" if models == DEFAULT_MODELS else f" --models {shlex.quote(str(models))}"
        print(f"To serve it: earbone models use {manifest.task} {manifest.version}{where}")


@app.command()
def evaluate(
    task: Annotated[str, Argument(metavar="TASK")],
    data: DataOption,
    split: Annotated[
        str | None, Option(metavar="NAME", help="train, devel, test or all. By default devel, or else test.")
    ] = None,
    version: Annotated[str | None, Option(help="By default the active one.")] = None,
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", min=1000, max=384_000, help="Score as if recorded at this rate.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    models: ModelsOption = DEFAULT_MODELS,
    cache_folder: CacheOption = _DEFAULT_CACHE,
    cache_gib: CacheSizeOption = _DEFAULT_CACHE_GIB,
) -> None:
    """Measure a stored bundle on labelled audio."""
    with _open_cache(cache_folder, cache_gib) as cache:
        from earbone.bundle.store import Store
        from earbone_trainer.evaluate import clips_to_evaluate, predict_clips
        from earbone_trainer.reporting.card import figures_table
        from earbone_trainer.reporting.metrics import evaluation_of

        manifest = Store(models).load(task, version)
        clips, title = clips_to_evaluate(manifest, data, split, cache)
        title += f", resampled to {sample_rate} Hz" * bool(sample_rate)
        evaluation = evaluation_of(predict_clips(manifest, clips, sample_rate), title)
    for notice in manifest.notices:
        say(notice.message)
    print(evaluation.model_dump_json() if as_json else figures_table(evaluation))
