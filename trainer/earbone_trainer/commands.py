"""What each `earbone-train` command does. Results go to standard output."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earbone.bundle.manifest import Evaluation
from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.progress import say
from earbone.result import Notice
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.prepare import prepare
from earbone_trainer.corpus.rows import Source
from earbone_trainer.corpus.splits import Fold
from earbone_trainer.crossval import cross_validate, outer_folds
from earbone_trainer.errors import DataError
from earbone_trainer.evaluate import clips_to_evaluate, predict_clips
from earbone_trainer.fit import fit_bundle, notices_for
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting import shortcut
from earbone_trainer.reporting.card import figures_table, load_about
from earbone_trainer.reporting.metrics import Predictions, evaluation_of
from earbone_trainer.reporting.report import html_report
from earbone_trainer.reporting.submission import submission


def fit(recipe: Recipe, source: Source, about: Path | None, store: Store, cache: Cache) -> None:
    notes = load_about(about)
    store.require_writable(recipe.task)
    recipe, corpus = prepare(recipe, source, cache)
    outcome = fit_bundle(recipe, corpus, notes, cache)
    manifest = outcome.manifest
    is_active = store.add(manifest, outcome.card)
    folder = store.locate(manifest.task, manifest.version)

    devel, *others = manifest.metrics.values()
    predictions = _with_shortcut(outcome.devel, [Fold(outcome.train, list(outcome.devel.clips))])
    evaluations = [evaluation_of(predictions, devel.description), *others]
    if outcome.test:
        tested = predict_clips(store.load(manifest.task, manifest.version), outcome.test)
        _write(folder.with_suffix(".test.csv"), submission(tested), "Predictions for the test split")
        evaluations += [evaluation_of(tested.labelled(), "The test split")] if tested.labelled().clips else []
    report = html_report(f"{manifest.task} {manifest.version}", manifest.notices, predictions, evaluations)
    _write(folder.with_suffix(".html"), report, "Report")
    _show(manifest.notices, evaluations, as_json=False)
    print(f"\nSaved {folder}")
    if is_active:
        print(f"It is now the active bundle of '{manifest.task}'.")
    else:
        where = f" --models {shlex.quote(str(store.root))}" * (store.root != Store().root)
        print(f"To serve it: earbone models use {manifest.task} {manifest.version}{where}")


def evaluate(
    store: Store,
    task: str,
    version: str | None,
    source: Source,
    split: str | None,
    cache: Cache,
    *,
    sample_rate: int | None,
    report: Path | None,
    submit: Path | None,
    as_json: bool,
) -> None:
    _require_folders(report, submit)
    manifest = store.load(task, version)
    clips, title = clips_to_evaluate(manifest, source, split, cache)
    if not submit and all(clip.row.label is None for clip in clips):
        raise DataError("These rows have no labels to measure against. To score them, add --predictions FILE.")
    predictions = predict_clips(manifest, clips, sample_rate)
    if submit:
        _write(submit, submission(predictions), "Predictions")
    if (predictions := predictions.labelled()).clips:
        evaluations = [evaluation_of(predictions, title + f", resampled to {sample_rate} Hz" * bool(sample_rate))]
        if report:
            page = html_report(f"{task} {manifest.version}", manifest.notices, predictions, evaluations)
            _write(report, page, "Report")
        _show(manifest.notices, evaluations, as_json=as_json)


def crossval(recipe: Recipe, source: Source, count: int, report: Path, cache: Cache, *, as_json: bool) -> None:
    _require_folders(report)
    recipe, corpus = prepare(recipe, source, cache)
    folds, notices = outer_folds(recipe, corpus, count), notices_for(recipe, corpus)
    predictions = _with_shortcut(cross_validate(recipe, corpus, folds, cache), folds)
    evaluations = [evaluation_of(predictions, f"Cross-validation in {len(folds)} folds of whole groups")]
    _show(notices, evaluations, as_json=as_json)
    _write(report, html_report(f"{recipe.task}: cross-validation", notices, predictions, evaluations), "Report")


def _with_shortcut(predictions: Predictions, folds: Sequence[Fold]) -> Predictions:
    scores = shortcut.shortcut_scores(folds, predictions.target)
    return replace(predictions, subsystems=predictions.subsystems | {shortcut.NAME: scores})


def _show(notices: Sequence[Notice], evaluations: Sequence[Evaluation], *, as_json: bool) -> None:
    for notice in notices:
        say(notice.message) if as_json else print(notice.message, end="\n\n")
    print(evaluations[0].model_dump_json() if as_json else "\n\n".join(map(figures_table, evaluations)))


def _require_folders(*files: Path | None) -> None:
    for file in filter(None, files):
        if not file.parent.is_dir():
            raise EarboneError("unwritable", f"Cannot write {file}: its folder does not exist.")


def _write(path: Path, text: str, what: str) -> None:
    path.write_text(text, "utf-8", "surrogateescape")
    say(f"{what}: {path}")
