"""The Python API. Each argument is the command's option of the same name.

The work is imported late, so that `earbone-train --help` is quick.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from earbone.errors import EarboneError, ParameterError
from earbone_trainer.corpus.rows import CorpusSource

if TYPE_CHECKING:
    from earbone.target import Threshold
    from earbone_trainer.cache import Cache
    from earbone_trainer.commands.fit import StoredFit
    from earbone_trainer.evaluation.slices import Measurement

Location = str | os.PathLike[str]

DEFAULT_CACHE = Path("~/.cache/earbone")
DEFAULT_CACHE_GIB = 20


def fit(
    recipe: Location,
    data: Location | CorpusSource,
    *,
    task: str | None = None,
    settings: Sequence[str] = (),
    only: Sequence[str] = (),
    about: Location | None = None,
    models: Location | None = None,
    cache: Location | None = None,
    cache_gib: float = DEFAULT_CACHE_GIB,
) -> StoredFit:
    """Train a recipe, and store its bundle with a report beside it."""
    with open_cache(cache, cache_gib) as opened:
        from earbone.bundle.store import Store
        from earbone_trainer.commands import fit as command
        from earbone_trainer.recipes.loading import load_recipe

        named = [f"task={task}"] if task else []
        loaded = load_recipe(os.fspath(recipe), [*_listed(settings), *named], _listed(only))
        return command.fit(loaded, _source(data), _path(about), Store(models), opened)


def evaluate(
    task: str,
    data: Location | CorpusSource,
    *,
    version: str | None = None,
    threshold: Threshold | None = None,
    scan: Location | None = None,
    settings: Sequence[str] = (),
    split: str | None = None,
    by: Sequence[str] = (),
    sample_rate: int | None = None,
    report: Location | None = None,
    predictions: Location | None = None,
    models: Location | None = None,
    cache: Location | None = None,
    cache_gib: float = DEFAULT_CACHE_GIB,
) -> Measurement | None:
    """Measure a stored bundle. None if the rows have no labels, and only their predictions were asked for."""
    with open_cache(cache, cache_gib, "adapt") as opened:
        from earbone.bundle.store import Store
        from earbone_trainer.commands import evaluate as command

        request = command.Request(
            task=task,
            version=version,
            threshold=threshold,
            source=_source(data),
            settings=_listed(settings),
            split=split,
            by=_listed(by),
            sample_rate=sample_rate,
            scan=_path(scan),
            report_file=_path(report),
            predictions_file=_path(predictions),
        )
        return command.evaluate(request, Store(models), opened)


def crossval(
    recipe: Location,
    data: Location | CorpusSource,
    *,
    folds: int = 5,
    settings: Sequence[str] = (),
    only: Sequence[str] = (),
    by: Sequence[str] = (),
    report: Location | None = None,
    cache: Location | None = None,
    cache_gib: float = DEFAULT_CACHE_GIB,
) -> Measurement:
    """Measure a recipe by cross-validation over whole groups. No bundle is stored."""
    if folds < 2:
        raise ParameterError("invalid_parameter", f"Cross-validation takes at least 2 folds, not {folds}.")
    with open_cache(cache, cache_gib) as opened:
        from earbone_trainer.commands import crossval as command
        from earbone_trainer.recipes.loading import load_recipe

        loaded = load_recipe(os.fspath(recipe), _listed(settings), _listed(only))
        return command.crossval(loaded, _source(data), folds, _listed(by), _path(report), opened)


def require_extra(extra: str = "train") -> None:
    if not find_spec({"train": "librosa", "adapt": "sklearn"}[extra]):
        remedy = f"In the repository, run: pip install '.[{extra}]'"
        raise EarboneError("missing_extra", f"The training libraries are not installed. {remedy}")


@contextmanager
def open_cache(folder: Location | None, size_gib: float, extra: str = "train") -> Iterator[Cache]:
    require_extra(extra)
    from earbone_trainer.cache import Cache

    folder = Path(folder or os.environ.get("EARBONE_CACHE") or DEFAULT_CACHE)
    cache = Cache(folder.expanduser(), size_gib * 2**30)
    yield cache
    cache.prune()  # not after an interruption, so that the run can resume


def _source(data: Location | CorpusSource) -> CorpusSource:
    return data if isinstance(data, CorpusSource) else CorpusSource(Path(data))


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location)


def _listed(texts: Sequence[str]) -> list[str]:
    """One string is one item, and not its letters."""
    return [texts] if isinstance(texts, str) else list(texts)
