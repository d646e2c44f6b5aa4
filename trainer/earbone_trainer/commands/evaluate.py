"""`earbone-train evaluate`"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from earbone.bundle.manifest import Manifest
from earbone.bundle.store import Store
from earbone.errors import DataError, ParameterError
from earbone.predictor import Predictor
from earbone.progress import say
from earbone.scans.database import ScanDatabase, read_scan
from earbone.target import Threshold
from earbone_trainer.cache import Cache
from earbone_trainer.commands.output import require_folders, write_text
from earbone_trainer.corpus.choosing import clips_to_measure, rows_in
from earbone_trainer.corpus.clips import Item, recording_digests
from earbone_trainer.corpus.loading import listing_for
from earbone_trainer.corpus.rows import CorpusSource, Listing, rows_by_file
from earbone_trainer.errors import skip_or_refuse, without_skipped
from earbone_trainer.evaluation.predictions import Predictions, predict_clips
from earbone_trainer.evaluation.recordings.annotated import annotated_recordings
from earbone_trainer.evaluation.recordings.figures import RecordingFigures, figures_of
from earbone_trainer.evaluation.recordings.scoring import scored_before, scored_now
from earbone_trainer.evaluation.slices import Measurement, measure, require_columns
from earbone_trainer.reporting.predictions import clip_predictions, recording_predictions
from earbone_trainer.reporting.report import html_report


@dataclass(frozen=True)
class Request:
    task: str
    version: str | None
    threshold: Threshold | None
    source: CorpusSource
    settings: Sequence[str]
    split: str | None
    by: Sequence[str]
    sample_rate: int | None
    scan: Path | None
    report_file: Path | None
    predictions_file: Path | None


def evaluate(request: Request, store: Store, cache: Cache) -> Measurement | None:
    """None if the rows have no labels, and only their predictions were asked for."""
    require_folders(request.report_file, request.predictions_file)
    with ExitStack() as stack:
        scan = stack.enter_context(read_scan(request.scan)) if request.scan else None
        predictor = _predictor(request, store, scan)
        manifest = predictor.manifest
        listing = listing_for(manifest, request.source, request.settings)
        require_columns(listing.rows, request.by)
        figures = None
        if listing.annotated and manifest.model.event_target:
            predictions, title, figures = _on_recordings(predictor, listing, request, scan)
        elif scan:
            raise ParameterError("invalid_parameter", "--scan is for annotated recordings. Leave it out for clips.")
        else:
            predictions, title = _on_clips(manifest, listing, request, cache)
    if not predictions.clips and not predictions.refused:
        return None
    if request.sample_rate:
        title += f", resampled to {request.sample_rate} Hz"
    measurement = measure(predictions, title, request.by, manifest.notices, figures)
    if request.report_file:
        report = html_report(f"{manifest.task} {manifest.version}", manifest.notices, predictions, [measurement])
        write_text(request.report_file, report, "Report")
    return measurement


def _predictor(request: Request, store: Store, scan: ScanDatabase | None) -> Predictor:
    """A stored scan brings its version and its threshold."""
    if scan is None:
        return Predictor(store.load(request.task, request.version)).with_threshold(request.threshold)
    task, version = (scan.settings[name] for name in ("task", "version"))
    if task != request.task or request.version not in (None, version) or request.sample_rate:
        cause = f"The scan in {scan.folder} was made by {task} {version}, on the audio as it is."
        raise ParameterError("invalid_parameter", f"{cause} To measure anything else, leave out --scan.")
    predictor = Predictor(store.load(task, version)).with_threshold(scan.settings.get("threshold"))
    return predictor.with_threshold(request.threshold)


def _on_clips(manifest: Manifest, listing: Listing, request: Request, cache: Cache) -> tuple[Predictions[Item], str]:
    (clips,), title = clips_to_measure([(manifest, listing)], request.source, request.split, cache)
    if not request.predictions_file and not any(clip.is_labelled for clip in clips):
        raise DataError("These rows have no labels to measure against. To score them, add --predictions FILE.")
    predictions = predict_clips(manifest, clips, request.sample_rate)
    if request.predictions_file:
        table = clip_predictions(predictions, manifest.model.target, is_challenge=listing.is_challenge)
        write_text(request.predictions_file, table, "Predictions")
    return predictions.labelled(), title


def _on_recordings(
    predictor: Predictor, listing: Listing, request: Request, scan: ScanDatabase | None
) -> tuple[Predictions[Item], str, RecordingFigures]:
    target = predictor.require_events()
    skip = request.source.skip_unusable
    if not skip:
        skip_or_refuse(listing.problems, [], skip=False)
    paths = list(rows_by_file(rows_in(request.split, listing, request.source)))
    paths, caveat = _new_recordings(predictor.manifest, paths, request.split)
    scorer = partial(scored_before, predictor, scan) if scan else partial(scored_now, predictor, request.sample_rate)
    recordings, predictions = annotated_recordings(predictor.manifest.model, listing, paths, scorer)
    skip_or_refuse(listing.problems, [], skip=skip)
    if not predictions.clips:
        raise DataError(f"{request.source.path} has no usable rows.")
    if request.predictions_file:
        write_text(request.predictions_file, recording_predictions(recordings, target), "Predictions")
    caveat += without_skipped(len(listing.problems))
    return predictions, f"Each mark and each piece of background{caveat}", figures_of(recordings, target, caveat)


def _new_recordings(manifest: Manifest, paths: list[Path], split: str | None) -> tuple[list[Path], str]:
    """Those that the bundle has not heard, if there are any and no split was named. And what to say of the figures."""
    heard = manifest.training.recording_digests
    if heard is None:
        say("This bundle does not record the files that it was fitted on. Figures on any of those are optimistic.")
        return paths, ""
    is_new = ~np.isin(recording_digests(paths), heard)
    seen = len(paths) - is_new.sum()
    if seen and is_new.any() and split is None:
        say(f"Leaving out {seen} recordings that the bundle was fitted on. To include them: --split all")
        return list(compress(paths, is_new)), ", without the recordings that the bundle was fitted on"
    return paths, f" (optimistic, because the bundle was fitted or tuned on {seen} of the recordings)" if seen else ""
