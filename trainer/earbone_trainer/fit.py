"""From a recipe and a corpus to a stored bundle."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import earbone
from earbone.bundle.folder import dated_version, read_bundle, write_bundle
from earbone.bundle.manifest import Manifest, Sample, Training
from earbone.bundle.probe import Probe
from earbone.result import Notice
from earbone.target import Target
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, fingerprint, short_digests
from earbone_trainer.corpus.prepare import Corpus
from earbone_trainer.corpus.splits import Fold, by_split, make_folds, named_folds, require_every_class
from earbone_trainer.evaluate import predict_clips
from earbone_trainer.fitting.model import Fit, fit_model
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.reporting.card import About, model_card
from earbone_trainer.reporting.metrics import Predictions, evaluation_of

_SAMPLE_BYTES = 2**20
SYNTHETIC = Notice(
    code="synthetic_training_data",
    message="This bundle was trained on synthetic example data. Its scores say nothing about real audio.",
)


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest
    card: str
    train: list[Clip]
    devel: Predictions
    test: list[Clip]


def fit_bundle(recipe: Recipe, corpus: Corpus, about: About, cache: Cache) -> Outcome:
    target, tuning = corpus.target, recipe.tuning
    splits = by_split(corpus.clips, target, recipe.seed)
    fitted_on, devel = splits["train"], splits["devel"]
    if tuning.on == "devel":
        require_every_class(devel, target, "the devel split")
        folds, seen = [Fold(fitted_on, devel)], fitted_on + devel
    else:
        folds, seen = tuning_folds(recipe, fitted_on, target), fitted_on

    fit = fit_model(recipe, target, fitted_on, folds, cache)
    draft = saved_and_loaded(draft_bundle(recipe, corpus, fit, seen))
    predictions, title = predict_clips(draft, devel), _devel_title(recipe)
    metrics = {"devel": evaluation_of(predictions, title)}
    for rate in recipe.report_sample_rates:
        resampled = predict_clips(draft, devel, rate)
        metrics[f"devel_at_{rate}_hz"] = evaluation_of(resampled, f"{title}, resampled to {rate} Hz")
    if tuning.on == "folds":
        description = "Held-out folds of the train split, which chose the settings, fusion and threshold"
        metrics["folds"] = evaluation_of(fit.tuning, description)
    if tuning.refit_with_devel:
        fitted_on = fitted_on + devel
        fit = fit_model(recipe, target, fitted_on, folds, cache)
        draft = draft_bundle(recipe, corpus, fit, fitted_on)

    samples = _samples(fit, recipe.seed)
    draft = draft.model_copy(update={"metrics": metrics, "terms": about.terms.strip(), "samples": samples})
    manifest = dated_version(draft)
    return Outcome(manifest, model_card(manifest, about, fitted_on), splits["train"], predictions, splits["test"])


def tuning_folds(recipe: Recipe, clips: Sequence[Clip], target: Target) -> list[Fold]:
    if recipe.tuning.fold_groups:
        return named_folds(clips, target, recipe.tuning.fold_groups)
    return make_folds(clips, target, recipe.tuning.folds, recipe.seed)


def notices_for(recipe: Recipe, corpus: Corpus) -> list[Notice]:
    return [SYNTHETIC] * corpus.synthetic + recipe.notices


def draft_bundle(recipe: Recipe, corpus: Corpus, fit: Fit, seen: Sequence[Clip]) -> Manifest:
    """Enough of a bundle to score with."""
    return Manifest(
        task=recipe.task,
        version="draft",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        terms="",
        notices=notices_for(recipe, corpus),
        metrics={},
        training=Training(
            recipe=recipe.model_dump(mode="json"),
            seed=recipe.seed,
            data_digest=fingerprint(seen),
            clip_digests=short_digests(seen),
            synthetic=corpus.synthetic,
            earbone_version=earbone.__version__,
        ),
        model=fit.model,
        probe=Probe.of(fit.model),
        samples={},
    )


def _samples(fit: Fit, seed: int) -> dict[str, Sample]:
    """For the encoders whose back ends were fitted on embeddings."""
    subsystems = fit.stages.recipe.subsystems.values()
    samples, encoders = {}, dict.fromkeys(part.encoder for part in subsystems if part.back_end.kind != "head")
    for name in encoders:
        embeddings, targets = fit.stages.examples(name)
        count = _SAMPLE_BYTES // (2 * embeddings.shape[1] * len(encoders))
        rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[:count])
        samples[name] = Sample.of(np.array(embeddings[rows]), targets[rows])
    return samples


def saved_and_loaded(draft: Manifest) -> Manifest:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, draft.task, draft.version)
        write_bundle(folder, draft, card="")
        return read_bundle(folder)


def _devel_title(recipe: Recipe) -> str:
    title = "The devel split"
    if recipe.tuning.on == "devel":
        title += " (flattered: it chose the settings and the fusion, as in the challenges)"
    if recipe.tuning.refit_with_devel:
        title += ", before the model was fitted again with it"
    return title
