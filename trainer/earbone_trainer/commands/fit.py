"""`earbone-train fit`"""

from dataclasses import dataclass, replace
from pathlib import Path

from earbone.bundle.manifest import Evaluation, Manifest
from earbone.bundle.store import Store
from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import write_text
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.errors import without_skipped
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import predict_clips
from earbone_trainer.evaluation.shortcut import with_shortcut
from earbone_trainer.fitting.bundle import fit_bundle
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.card import load_about, model_card
from earbone_trainer.reporting.predictions import clip_predictions
from earbone_trainer.reporting.report import html_report


@dataclass(frozen=True)
class StoredFit:
    manifest: Manifest
    folder: Path
    evaluations: list[Evaluation]
    """The one to go by is first. The last is of the test rows, if they have labels."""

    @property
    def version(self) -> str:
        return self.manifest.version


def fit(recipe: Recipe, source: CorpusSource, about_file: Path | None, store: Store, cache: Cache) -> StoredFit:
    about = load_about(about_file)
    store.require_writable(recipe.task)
    recipe, corpus = prepare(recipe, source, cache)
    fitted = fit_bundle(recipe, corpus, about.terms, cache)
    manifest = fitted.manifest
    leading, *others = manifest.metrics.values()
    with_baseline = with_shortcut(fitted.leading, fitted.leading_folds)
    evaluations = [evaluation_of(replace(with_baseline, refused=()), leading.description), *others]
    store.add(manifest, model_card(manifest, about, fitted.fitted_on, evaluations))
    folder = store.locate(manifest.task, manifest.version)

    if fitted.splits.test:
        test = predict_clips(store.load(manifest.task, manifest.version), fitted.splits.test)
        table = clip_predictions(test, manifest.model.target, is_challenge=corpus.is_challenge)
        write_text(folder.with_suffix(".test.csv"), table, "Predictions for the test split")
        labelled = test.labelled()
        if labelled.clips:
            evaluations.append(evaluation_of(labelled, f"The test split{without_skipped(corpus.skipped_rows)}"))
    report = html_report(f"{manifest.task} {manifest.version}", manifest.notices, with_baseline, evaluations)
    write_text(folder.with_suffix(".html"), report, "Report")
    return StoredFit(manifest, folder, evaluations)
