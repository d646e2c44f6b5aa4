"""`earbone-train fit`"""

from dataclasses import dataclass, replace
from pathlib import Path

from earbone.bundle.manifest import Evaluation, Manifest
from earbone.bundle.store import Store
from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import write_text
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.corpus.splits import Fold
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import predict_clips
from earbone_trainer.evaluation.shortcut import with_shortcut
from earbone_trainer.fitting.bundle import fit_bundle
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.card import load_about, model_card
from earbone_trainer.reporting.report import html_report
from earbone_trainer.reporting.submission import submission


@dataclass(frozen=True)
class StoredFit:
    manifest: Manifest
    folder: Path
    evaluations: list[Evaluation]
    """Devel first. The last is of the test rows, if they have labels."""

    @property
    def version(self) -> str:
        return self.manifest.version


def fit(recipe: Recipe, source: CorpusSource, about_file: Path | None, store: Store, cache: Cache) -> StoredFit:
    about = load_about(about_file)
    store.require_writable(recipe.task)
    recipe, corpus = prepare(recipe, source, cache)
    fitted = fit_bundle(recipe, corpus, about.terms, cache)
    manifest = fitted.manifest
    store.add(manifest, model_card(manifest, about, fitted.fitted_on))
    folder = store.locate(manifest.task, manifest.version)

    on_devel, *others = manifest.metrics.values()
    devel = with_shortcut(fitted.devel, [Fold(fitted.splits.train, fitted.splits.devel)])
    evaluations = [evaluation_of(replace(devel, refused=()), on_devel.description), *others]
    if fitted.splits.test:
        test = predict_clips(store.load(manifest.task, manifest.version), fitted.splits.test)
        write_text(
            folder.with_suffix(".test.csv"), submission(test, manifest.model.target), "Predictions for the test split"
        )
        labelled = test.labelled()
        if labelled.clips:
            evaluations.append(evaluation_of(labelled, "The test split"))
    report = html_report(f"{manifest.task} {manifest.version}", manifest.notices, devel, evaluations)
    write_text(folder.with_suffix(".html"), report, "Report")
    return StoredFit(manifest, folder, evaluations)
