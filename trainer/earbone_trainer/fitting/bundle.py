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
from earbone.target import Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, fingerprint, short_digests
from earbone_trainer.corpus.loading import Corpus
from earbone_trainer.corpus.splits import Fold, Splits, by_split, make_folds, named_folds, require_every_class
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import Predictions, predict_clips
from earbone_trainer.fitting.costs import planned_steps
from earbone_trainer.fitting.model import Fit, fit_model
from earbone_trainer.fitting.stages import Stages
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.run_progress import RunProgress

_SAMPLE_BYTES = 2**20
SYNTHETIC = Notice(
    code="synthetic_training_data",
    message="This bundle was trained on synthetic example data. Its scores say nothing about real audio.",
)


@dataclass(frozen=True)
class FittedBundle:
    manifest: Manifest
    splits: Splits
    fitted_on: list[Clip]
    devel: Predictions


def fit_bundle(recipe: Recipe, corpus: Corpus, terms: str, cache: Cache) -> FittedBundle:
    splits = by_split(corpus.clips, corpus.target, recipe.seed)
    fitted_on = splits.train
    if recipe.tuning.on == "devel":
        require_every_class(splits.devel, corpus.target, "the devel split")
        folds = [Fold(splits.train, splits.devel)]
        seen = splits.train + splits.devel
    else:
        folds = tuning_folds(recipe, splits.train, corpus.target)
        seen = splits.train

    with RunProgress(planned_steps(recipe, _fit_sizes(recipe, splits, folds))):
        fit = fit_model(recipe, corpus.target, fitted_on, folds, cache)
        draft = saved_and_loaded(draft_bundle(recipe, corpus, fit, seen))
        devel = predict_clips(draft, splits.devel)
        metrics = _metrics(recipe, draft, devel, fit.tuning)
        if recipe.tuning.refit_with_devel:
            fitted_on = splits.train + splits.devel
            fit = fit.refit(fitted_on)
            draft = draft_bundle(recipe, corpus, fit, fitted_on)

    finished = draft.model_copy(update={"metrics": metrics, "terms": terms.strip(), "samples": _samples(fit.stages)})
    return FittedBundle(dated_version(finished), splits, fitted_on, devel)


def _fit_sizes(recipe: Recipe, splits: Splits, folds: Sequence[Fold]) -> list[int]:
    """Tuning on devel has fitted on the train split already, so that fit is in the cache."""
    sizes = [len(fold.fit) for fold in folds]
    sizes.append(0 if recipe.tuning.on == "devel" else len(splits.train))
    if recipe.tuning.refit_with_devel:
        sizes.append(len(splits.train) + len(splits.devel))
    return sizes


def _metrics(recipe: Recipe, draft: Manifest, devel: Predictions, tuning: Predictions) -> dict[str, Evaluation]:
    title = _devel_title(recipe)
    metrics = {"devel": evaluation_of(devel, title)}
    for rate in recipe.report_sample_rates:
        resampled = predict_clips(draft, [*devel.clips, *devel.refused], rate)
        metrics[f"devel_at_{rate}_hz"] = evaluation_of(resampled, f"{title}, resampled to {rate} Hz")
    if recipe.tuning.on == "folds":
        description = "Held-out folds of the train split, which chose the settings, fusion and threshold"
        metrics["folds"] = evaluation_of(tuning, description)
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
