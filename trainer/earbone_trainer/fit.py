"""From a recipe and a corpus to a stored bundle."""

import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import earbone
from earbone.bundle.folder import content_digest, read_bundle, write_bundle
from earbone.bundle.manifest import Evaluation, Manifest, Sample, Training
from earbone.bundle.probe import Probe
from earbone.result import Notice
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip, fingerprint, short_digests
from earbone_trainer.corpus.prepare import Corpus
from earbone_trainer.corpus.splits import Fold, by_split, make_folds, require_every_class
from earbone_trainer.evaluate import predict_clips
from earbone_trainer.fitting.model import Fit, fit_model
from earbone_trainer.recipe import Recipe
from earbone_trainer.reporting.card import About, model_card
from earbone_trainer.reporting.metrics import evaluation_of

_SAMPLE_BYTES = 2**20
_SYNTHETIC = Notice(
    code="synthetic_training_data",
    message="This bundle was trained on synthetic example data. Its scores say nothing about real audio.",
)


def fit_bundle(recipe: Recipe, corpus: Corpus, about: About, cache: Cache) -> tuple[Manifest, str]:
    """A bundle's manifest and its model card."""
    target, tuning = corpus.target, recipe.tuning
    splits = by_split(corpus.clips, target, recipe.seed)
    fitted_on, devel = splits["train"], splits["devel"]
    if tuning.on == "devel":
        require_every_class(devel, target, "the devel split")
        folds, seen = [Fold(fitted_on, devel)], fitted_on + devel
    else:
        folds, seen = make_folds(fitted_on, target, tuning.folds, recipe.seed), fitted_on

    fit = fit_model(recipe, target, fitted_on, folds, cache)
    draft = _draft(recipe, corpus, about, fit, seen)
    metrics = _measure(recipe, _saved_and_loaded(draft), devel)
    if tuning.on == "folds":
        description = "Held-out folds of the train split, which chose the settings, fusion and threshold"
        metrics["folds"] = evaluation_of(fit.tuning, description)
    if tuning.refit_with_devel:
        fitted_on = fitted_on + devel
        draft = _draft(recipe, corpus, about, fit_model(recipe, target, fitted_on, folds, cache), fitted_on)

    draft = draft.model_copy(update={"metrics": metrics})
    version = f"{draft.created[:10].replace('-', '')}-{content_digest(draft)[:8]}"
    manifest = draft.model_copy(update={"version": version})
    return manifest, model_card(manifest, about, fitted_on)


def _draft(recipe: Recipe, corpus: Corpus, about: About, fit: Fit, seen: Sequence[Clip]) -> Manifest:
    return Manifest(
        task=recipe.task,
        version="draft",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        terms=about.terms.strip(),
        notices=[_SYNTHETIC] * corpus.synthetic + recipe.notices,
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
        samples=_samples(fit, recipe.seed),
    )


def _samples(fit: Fit, seed: int) -> dict[str, Sample]:
    samples, encoders = {}, fit.model.embedder.encoders
    for name in encoders:
        embeddings, targets = fit.stages.examples(name)
        count = _SAMPLE_BYTES // (2 * embeddings.shape[1] * len(encoders))
        rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[:count])
        chosen = np.array(embeddings[rows])
        scale = np.abs(chosen).max(axis=0, initial=1e-30)
        samples[name] = Sample(embeddings=(chosen / scale).astype(np.float16), scale=scale, targets=targets[rows])
    return samples


def _saved_and_loaded(draft: Manifest) -> Manifest:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, draft.task, draft.version)
        write_bundle(folder, draft, card="")
        return read_bundle(folder)


def _measure(recipe: Recipe, manifest: Manifest, devel: Sequence[Clip]) -> dict[str, Evaluation]:
    title = "The devel split"
    if recipe.tuning.on == "devel":
        title += " (flattered: it chose the settings and the fusion, as in the challenges)"
    if recipe.tuning.refit_with_devel:
        title += ", before the model was fitted again with it"
    metrics = {"devel": evaluation_of(predict_clips(manifest, devel), title)}
    for rate in recipe.report_sample_rates:
        predictions = predict_clips(manifest, devel, rate)
        metrics[f"devel_at_{rate}_hz"] = evaluation_of(predictions, f"{title}, resampled to {rate} Hz")
    return metrics
