"""`earbone-train crossval`"""

from pathlib import Path

from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import print_metrics, require_folders, write_text
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.shortcut import with_shortcut
from earbone_trainer.fitting.bundle import notices_for
from earbone_trainer.fitting.crossval import cross_validate, outer_folds
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.report import html_report


def crossval(
    recipe: Recipe, source: CorpusSource, count: int, report_file: Path, cache: Cache, *, as_json: bool
) -> None:
    require_folders(report_file)
    recipe, corpus = prepare(recipe, source, cache)
    folds = outer_folds(recipe, corpus, count)
    predictions = with_shortcut(cross_validate(recipe, corpus, folds, cache), folds)
    evaluations = [evaluation_of(predictions, f"Cross-validation in {len(folds)} folds of whole groups")]
    notices = notices_for(recipe, corpus)
    print_metrics(notices, evaluations, as_json=as_json)
    report = html_report(f"{recipe.task}: cross-validation", notices, predictions, evaluations)
    write_text(report_file, report, "Report")
