"""From a recipe and a corpus to a measured bundle."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import earbone
from earbone.bundle.folder import dated_version, read_bundle, write_bundle
from earbone.bundle.manifest import Evaluation, Manifest, Sample, Training
from earbone.bundle.probe import Probe
from earbone.result import Notice
from earbone.target import Target, Thresholded
from earbone_trainer.augmentation.faint import ABOVE_HZ, faint_clips
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, fingerprint, recording_digests, short_digests
from earbone_trainer.corpus.loading import Corpus
from earbone_trainer.corpus.rows import rows_by_file
from earbone_trainer.corpus.splits import Fold, Splits, by_split, make_folds, named_folds, require_every_class
from earbone_trainer.errors import without_skipped
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import Predictions, predict_clips
from earbone_trainer.fitting.costs import planned_steps
from earbone_trainer.fitting.model import Fit, fit_model
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.run_progress import RunProgress

_SAMPLE_BYTES = 2**20
_ENOUGH_GROUPS = 10
"""In a devel split of our own choosing. With fewer, its figure depends too much on which they were."""
_ALL_GROUPS = (
    "Every group while it was held out, as devel or in a fold (by models with less data than the saved one, though the"
    " folds also chose the settings)"
)
SYNTHETIC = Notice(
    code="synthetic_training_data",
    message="This bundle was trained on synthetic example data. Its scores say nothing about real audio.",
)


@dataclass(frozen=True)
class FittedBundle:
    manifest: Manifest
    splits: Splits
    fitted_on: list[Clip]
    leading: Predictions[Clip]
    """Those behind the first of the manifest's metrics."""
    leading_folds: list[Fold]
    """What each of those was held out from."""


def fit_bundle(recipe: Recipe, corpus: Corpus, terms: str, cache: Cache) -> FittedBundle:
    splits = by_split(corpus.clips, corpus.target, recipe.seed)
    if recipe.tuning.refit_with_devel is None:
        tuning = recipe.tuning.model_copy(update={"refit_with_devel": not splits.is_stated})
        recipe = recipe.model_copy(update={"tuning": tuning})
    fitted_on = splits.train
    devel_fold = Fold(splits.train, splits.devel)
    if recipe.tuning.on == "devel":
        require_every_class(splits.devel, corpus.target, "the devel split")
        folds = [devel_fold]
        seen = splits.train + splits.devel
    else:
        folds = tuning_folds(recipe, splits.train, corpus.target)
        seen = splits.train

    with RunProgress(planned_steps(recipe, _fit_sizes(recipe, splits, folds))):
        fit = fit_model(recipe, corpus.target, fitted_on, folds, cache)
        draft = saved_and_loaded(draft_bundle(recipe, corpus, fit, seen))
        devel = predict_clips(draft, splits.devel)
        caveat = without_skipped(corpus.skipped_rows)
        metrics = _metrics(recipe, draft, devel, fit.tuning, caveat, cache)
        leading, leading_folds = devel, [devel_fold]
        if recipe.tuning.on == "folds" and not splits.is_stated and metrics["devel"].groups < _ENOUGH_GROUPS:
            leading, leading_folds = Predictions.concatenate([devel, fit.tuning]), [devel_fold, *folds]
            metrics = {"all_groups": evaluation_of(leading, _ALL_GROUPS + caveat), **metrics}
        if recipe.tuning.refit_with_devel:
            fitted_on = splits.train + splits.devel
            fit = fit.refit(fitted_on)
            draft = draft_bundle(recipe, corpus, fit, fitted_on)

    return FittedBundle(finished_bundle(draft, fit, metrics, terms), splits, fitted_on, leading, leading_folds)


def finished_bundle(draft: Manifest, fit: Fit, metrics: dict[str, Evaluation], terms: str) -> Manifest:
    rest = {"metrics": metrics, "terms": terms.strip(), "samples": _samples(fit.stages)}
    return dated_version(draft.model_copy(update=rest))


def _fit_sizes(recipe: Recipe, splits: Splits, folds: Sequence[Fold]) -> list[int]:
    """Tuning on devel has fitted on the train split already, so that fit is in the cache."""
    sizes = [len(fold.fit) for fold in folds]
    sizes.append(0 if recipe.tuning.on == "devel" else len(splits.train))
    if recipe.tuning.refit_with_devel:
        sizes.append(len(splits.train) + len(splits.devel))
    return sizes


def _metrics(
    recipe: Recipe, draft: Manifest, devel: Predictions[Clip], tuning: Predictions[Clip], caveat: str, cache: Cache
) -> dict[str, Evaluation]:
    title = _devel_title(recipe) + caveat
    metrics = {"devel": evaluation_of(devel, title)}
    for rate in recipe.report_sample_rates:
        resampled = predict_clips(draft, [*devel.clips, *devel.refused], rate)
        metrics[f"devel_at_{rate}_hz"] = evaluation_of(resampled, f"{title}, resampled to {rate} Hz")
    for snr_db in recipe.report_snrs_db if isinstance(draft.model.target, Thresholded) else ():
        if faint := faint_clips(devel.clips, snr_db, cache):
            how = f"its calls at {snr_db:g} dB above {ABOVE_HZ} Hz in its steady background, and that alone"
            metrics[f"devel_at_{snr_db:g}_db"] = evaluation_of(predict_clips(draft, faint), f"{title}: {how}")
    if recipe.tuning.on == "folds":
        description = "Held-out folds of the train split, which chose the settings, fusion and threshold"
        metrics["folds"] = evaluation_of(tuning, description + caveat)
    return metrics


def tuning_folds(recipe: Recipe, clips: Sequence[Clip], target: Target) -> list[Fold]:
    if recipe.tuning.fold_groups:
        return named_folds(clips, target, recipe.tuning.fold_groups)
    return make_folds(clips, target, recipe.tuning.folds, recipe.seed)


def notices_for(recipe: Recipe, corpus: Corpus) -> list[Notice]:
    return [SYNTHETIC, *recipe.notices] if corpus.synthetic else recipe.notices


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def draft_bundle(recipe: Recipe, corpus: Corpus, fit: Fit, seen: Sequence[Clip]) -> Manifest:
    """Enough of a bundle to score with."""
    training = Training(
        recipe=recipe.model_dump(mode="json"),
        seed=recipe.seed,
        data_digest=fingerprint(seen),
        clip_digests=short_digests(seen),
        recording_digests=recording_digests(rows_by_file(clip.row for clip in seen)),
        synthetic=corpus.synthetic,
        earbone_version=earbone.__version__,
    )
    return Manifest(
        task=recipe.task,
        version="draft",
        created=timestamp(),
        terms="",
        pretrained=fit.pretrained,
        notices=notices_for(recipe, corpus),
        metrics={},
        training=training,
        model=fit.model,
        probe=Probe.of(fit.model),
        samples={},
    )


def saved_and_loaded(draft: Manifest) -> Manifest:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, draft.task, draft.version)
        write_bundle(folder, draft, card="")
        return read_bundle(folder)


def _samples(stages: Stages) -> dict[str, Sample]:
    """For the encoders whose back ends were fitted on embeddings."""
    subsystems = stages.recipe.subsystems.values()
    encoders = dict.fromkeys(subsystem.encoder for subsystem in subsystems if subsystem.back_end.kind != "head")
    samples = {}
    for name in encoders:
        embeddings, _ = stages.examples(name)
        count = _SAMPLE_BYTES // (2 * embeddings.shape[1] * len(encoders))
        rows = np.random.default_rng(stages.recipe.seed).permutation(len(embeddings))[:count]
        samples[name] = Sample.of(np.array(embeddings[np.sort(rows)]))
    return samples


def _devel_title(recipe: Recipe) -> str:
    title = "The devel split"
    if recipe.tuning.on == "devel":
        title += " (optimistic, because it also chose the settings and the fusion, as in the challenges)"
    if recipe.tuning.refit_with_devel:
        title += ", before the model was fitted again with it"
    return title
