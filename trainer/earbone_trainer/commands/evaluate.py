"""`earbone-train evaluate`"""

from collections.abc import Sequence
from pathlib import Path

from earbone.bundle.manifest import Manifest
from earbone.errors import DataError
from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import require_folders, write_text
from earbone_trainer.corpus.choosing import clips_to_measure
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.evaluation.predictions import predict_clips
from earbone_trainer.evaluation.slices import Measurement, measure, require_columns
from earbone_trainer.reporting.report import html_report
from earbone_trainer.reporting.submission import submission


def evaluate(
    manifest: Manifest,
    source: CorpusSource,
    settings: Sequence[str],
    split: str | None,
    by: Sequence[str],
    cache: Cache,
    *,
    sample_rate: int | None,
    report_file: Path | None,
    predictions_file: Path | None,
) -> Measurement | None:
    """None if the rows have no labels, and only their predictions were asked for."""
    require_folders(report_file, predictions_file)
    (clips,), title = clips_to_measure([manifest], source, settings, split, cache)
    require_columns(clips, by)
    if not predictions_file and not any(clip.is_labelled for clip in clips):
        raise DataError("These rows have no labels to measure against. To score them, add --predictions FILE.")
    predictions = predict_clips(manifest, clips, sample_rate)
    if predictions_file:
        write_text(predictions_file, submission(predictions, manifest.model.target), "Predictions")
    labelled = predictions.labelled()
    if not labelled.clips and not labelled.refused:
        return None
    if sample_rate:
        title += f", resampled to {sample_rate} Hz"
    measurement = measure(labelled, title, by, manifest.notices)
    if report_file:
        report = html_report(f"{manifest.task} {manifest.version}", manifest.notices, labelled, [measurement])
        write_text(report_file, report, "Report")
    return measurement
