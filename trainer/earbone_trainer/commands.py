"""What each `earbone-train` command does. Results go to standard output."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earbone.bundle.folder import CARD
from earbone.bundle.manifest import Evaluation, Manifest
from earbone.bundle.store import Store
from earbone.errors import EarboneError
from earbone.predictor import Predictor
from earbone.progress import say
from earbone.result import Notice
from earbone_trainer.adapting import adapt as adapting
from earbone_trainer.adapting.budget import Budget
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import load_clips
from earbone_trainer.corpus.prepare import prepare
from earbone_trainer.corpus.rows import Source
from earbone_trainer.corpus.splits import Fold, conflicts
from earbone_trainer.crossval import cross_validate, outer_folds
from earbone_trainer.errors import DataError, skip_or_refuse
from earbone_trainer.evaluate import clips_to_evaluate, listing_for, predict_clips
from earbone_trainer.fit import SYNTHETIC, fit_bundle, notices_for
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting import shortcut
from earbone_trainer.reporting.card import adapted_card, figures_table, load_about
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
    _say_saved(store, manifest, is_active=is_active)


def adapt(store: Store, task: str, version: str | None, source: Source, budget: Budget | None, cache: Cache) -> None:
    parent = store.load(task, version)
    adapting.require_adaptable(parent)
    store.require_writable(task)
    if budget:
        Predictor(parent).event_threshold(None)
    listing = listing_for(parent, source)
    clips = load_clips(
        listing.rows, parent.model.target, parent.model.embedder.grid.sample_rate, cache, listing.problems
    )
    skip_or_refuse(listing.problems, conflicts(clips), skip=source.skip_unusable)
    labelled = [clip for clip in clips if clip.row.label is not None]
    outcome = adapting.adapt(parent, labelled, budget, [SYNTHETIC] * listing.synthetic)
    manifest, evaluations = outcome.manifest, list(outcome.manifest.metrics.values())
    parent_card = (store.locate(task, parent.version) / CARD).read_text("utf-8")
    is_active = store.add(manifest, adapted_card(manifest, outcome.findings, parent_card))
    if outcome.kept_out:
        page = html_report(
            f"{task} {manifest.version}", manifest.notices, outcome.kept_out, evaluations, outcome.findings
        )
        _write(store.locate(task, manifest.version).with_suffix(".html"), page, "Report")
    print(*outcome.findings, sep="\n", end="\n\n")
    _show(manifest.notices, evaluations, as_json=False)
    _say_saved(store, manifest, is_active=is_active)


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


def _say_saved(store: Store, manifest: Manifest, *, is_active: bool) -> None:
    print(f"\nSaved {store.locate(manifest.task, manifest.version)}")
    if is_active:
        print(f"It is now the active bundle of '{manifest.task}'.")
    else:
        where = f" --models {shlex.quote(str(store.root))}" * (store.root != Store().root)
        print(f"To serve it: earbone models use {manifest.task} {manifest.version}{where}")


def _require_folders(*files: Path | None) -> None:
    for file in filter(None, files):
        if not file.parent.is_dir():
            raise EarboneError("unwritable", f"Cannot write {file}: its folder does not exist.")


def _write(path: Path, text: str, what: str) -> None:
    path.write_text(text, "utf-8", "surrogateescape")
    say(f"{what}: {path}")
