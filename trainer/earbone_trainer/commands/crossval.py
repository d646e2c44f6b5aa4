"""`earbone-train crossval`"""

from collections.abc import Sequence
from pathlib import Path

from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import require_folders, write_text
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.errors import without_skipped
from earbone_trainer.evaluation.shortcut import with_shortcut
from earbone_trainer.evaluation.slices import Measurement, measure, require_columns
from earbone_trainer.fitting.bundle import notices_for
from earbone_trainer.fitting.crossval import cross_validate, outer_folds
from earbone_trainer.fitting.preparing import prepare
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.report import html_report


def crossval(
    recipe: Recipe, source: CorpusSource, count: int, by: Sequence[str], report_file: Path | None, cache: Cache
) -> Measurement:
    require_folders(report_file)
    recipe, corpus = prepare(recipe, source, cache, cross_validating=True)
    require_columns((clip.row for clip in corpus.clips), by)
    folds = outer_folds(recipe, corpus, count)
    predictions = with_shortcut(cross_validate(recipe, corpus, folds, cache), folds)
    notices = notices_for(recipe, corpus)
    title = f"Cross-validation in {len(folds)} folds of whole groups{without_skipped(corpus.skipped_rows)}"
    measurement = measure(predictions, title, by, notices)
    if report_file:
        report = html_report(f"{recipe.task}: cross-validation", notices, predictions, [measurement])
        write_text(report_file, report, "Report")
    return measurement
