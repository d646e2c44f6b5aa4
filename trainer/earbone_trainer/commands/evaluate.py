"""`earbone-train evaluate`"""

from pathlib import Path

import numpy as np

from earbone.bundle.manifest import Manifest
from earbone.progress import say
from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import print_metrics, require_folders, write_text
from earbone_trainer.corpus.clips import Clip, short_digests
from earbone_trainer.corpus.cutting import load_clips
from earbone_trainer.corpus.loading import listing_for
from earbone_trainer.corpus.rows import CorpusSource
from earbone_trainer.errors import DataError, skip_or_refuse
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import predict_clips
from earbone_trainer.reporting.report import html_report
from earbone_trainer.reporting.submission import submission


def evaluate(
    manifest: Manifest,
    source: CorpusSource,
    split: str | None,
    cache: Cache,
    *,
    sample_rate: int | None,
    report_file: Path | None,
    predictions_file: Path | None,
    as_json: bool,
) -> None:
    require_folders(report_file, predictions_file)
    clips, title = _clips_to_evaluate(manifest, source, split, cache)
    if not predictions_file and not any(clip.is_labelled for clip in clips):
        raise DataError("These rows have no labels to measure against. To score them, add --predictions FILE.")
    predictions = predict_clips(manifest, clips, sample_rate)
    if predictions_file:
        write_text(predictions_file, submission(predictions), "Predictions")
    labelled = predictions.labelled()
    if not labelled.clips:
        return
    if sample_rate:
        title += f", resampled to {sample_rate} Hz"
    evaluations = [evaluation_of(labelled, title)]
    if report_file:
        report = html_report(f"{manifest.task} {manifest.version}", manifest.notices, labelled, evaluations)
        write_text(report_file, report, "Report")
    print_metrics(manifest.notices, evaluations, as_json=as_json)


def _clips_to_evaluate(
    manifest: Manifest, source: CorpusSource, split: str | None, cache: Cache
) -> tuple[list[Clip], str]:
    """The clips of a split, and what to call them.

    By default that is devel or else test. In a table with neither, it is every clip that is new to the bundle.
    """
    listing = listing_for(manifest, source)
    stated = {row.split for row in listing.rows}
    split = split or next((name for name in ("devel", "test") if name in stated), None)
    rows = [row for row in listing.rows if split in (None, "all", row.split)]
    if not rows and not listing.problems:
        known = ", ".join(sorted(filter(None, stated))) or "none"
        raise DataError(f"{source.path} has no rows in the split '{split}'. Its splits are: {known}.")
    clips = load_clips(rows, manifest.model.target, manifest.model.embedder.grid, cache, listing.problems)
    skip_or_refuse(listing.problems, [], skip=source.skip_unusable)
    if not clips:
        raise DataError(f"{source.path} has no usable rows.")

    seen = np.isin(short_digests(clips), manifest.training.clip_digests)
    if split is None and seen.any() and not seen.all():
        say(f"Leaving out {seen.sum()} clips that the bundle was fitted on. To include them: --split all")
        return [clip for clip, is_seen in zip(clips, seen, strict=True) if not is_seen], "Rows new to the bundle"
    title = "All rows" if split in (None, "all") else f"The {split} split"
    if seen.any():
        title += f" (optimistic, because the bundle was fitted or tuned on {seen.sum()} of these clips)"
    return clips, title
