"""From a bundle and a site's labels to a new version, and a comparison of the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold

import earbone
from earbone.bundle.folder import dated_version
from earbone.bundle.manifest import Evaluation, Manifest, Sample
from earbone.bundle.probe import Probe
from earbone.errors import DataError, ParameterError
from earbone.model import Model
from earbone.predictor import Predictor
from earbone.target import MultiClass, Target
from earbone_trainer.adapting.budget import Budget, rates_within
from earbone_trainer.adapting.embedded import EmbeddedClip, embed_clips
from earbone_trainer.adapting.findings import old_against_new
from earbone_trainer.adapting.refit import adaptable, refit_back_ends, refit_fusion
from earbone_trainer.corpus.clips import Clip, fingerprint, recording_digests, short_digests, targets_of
from earbone_trainer.corpus.rows import rows_by_file
from earbone_trainer.corpus.splits import join_twin_groups
from earbone_trainer.errors import without_skipped
from earbone_trainer.evaluation.metrics import evaluation_of
from earbone_trainer.evaluation.predictions import Predictions
from earbone_trainer.fitting.bundle import SYNTHETIC, timestamp

_FOLDS = 5
_NEW_SHARE = 0.25  # at most, of the embeddings that the new version carries


@dataclass(frozen=True)
class Adaptation:
    manifest: Manifest
    """Its metrics are the comparison."""
    kept_out: Predictions[Clip] | None
    by_parent: Predictions[Clip] | None
    """For the same clips."""
    findings: list[str]


class _HeldOut(NamedTuple):
    """A clip, and a model that was not fitted on it."""

    embedded: EmbeddedClip
    model: Model


def require_adaptable(parent: Manifest) -> None:
    model = parent.model
    if isinstance(model.target, MultiClass):
        cause = f"Task '{parent.task}' chooses one of more than two classes."
    elif not any(model.fusion.weights[name] for name in adaptable(parent)):
        cause = f"Bundle {parent.task}/{parent.version} has no linear SVM with a weight in its fusion."
    else:
        return
    raise ParameterError("not_adaptable", f"{cause} It cannot be adapted: use earbone-train fit.")


def adapt(
    parent: Manifest, clips: Sequence[Clip], budget: Budget | None, *, synthetic: bool, skipped_rows: int = 0
) -> Adaptation:
    """Rows of devel and test are kept out. With none, each group is kept out in turn, and then all are fitted on."""
    fitted_on = join_twin_groups([clip for clip in clips if clip.row.is_training])
    if not fitted_on:
        raise DataError("There are no rows in the train split to adapt on.")
    train = embed_clips(parent.model, fitted_on)
    apart = embed_clips(parent.model, [clip for clip in clips if not clip.row.is_training])
    findings = [f"Adapted from {parent.version} on {len(train)} labelled clips."]

    model = refit_back_ends(parent, train)
    in_folds = _held_out_in_turn(parent, train)
    if in_folds:
        outputs = np.stack([embedded.outputs(fold_model) for embedded, fold_model in in_folds])
        model = refit_fusion(model, outputs, targets_of([embedded.clip for embedded, _ in in_folds]))
    if budget:
        rates = rates_within(Predictor(parent.model_copy(update={"model": model})), budget)
        model = model.with_threshold({label: rate.threshold for label, rate in rates.items()})
        findings += [rate.described(label, budget) for label, rate in rates.items()]

    if apart:
        title = "the devel and test rows"
        compared = [_HeldOut(embedded, model) for embedded in apart]
    else:
        title = "each group while it was kept out of the back ends"
        new_fusion = {"fusion": model.fusion}
        compared = [_HeldOut(embedded, fold_model.model_copy(update=new_fusion)) for embedded, fold_model in in_folds]
    new = old = None
    metrics = {}
    if compared:
        new = _predictions(compared, model.target)
        old = _predictions([_HeldOut(embedded, parent.model) for embedded, _ in compared], parent.model.target)
        metrics = _comparison(parent, old, new, title + without_skipped(skipped_rows))
        findings = [*old_against_new(old, new), *findings]
    else:
        findings.append("The labels are all of one group, so none could be kept out to compare the versions on.")
    return Adaptation(_new_version(parent, model, train, metrics, synthetic=synthetic), new, old, findings)


def _held_out_in_turn(parent: Manifest, train: Sequence[EmbeddedClip]) -> list[_HeldOut]:
    groups = [embedded.clip.group for embedded in train]
    count = min(_FOLDS, len(set(groups)))
    if count < 2:
        return []
    held_out = []
    for fit_rows, held_rows in GroupKFold(count).split(groups, groups=groups):
        model = refit_back_ends(parent, [train[row] for row in fit_rows])
        held_out += [_HeldOut(train[row], model) for row in held_rows]
    return held_out


def _predictions(held_out: Sequence[_HeldOut], target: Target) -> Predictions[Clip]:
    outputs = np.stack([embedded.outputs(model) for embedded, model in held_out], axis=1)
    fused, *subsystems = target.scores(outputs)
    by_name = dict(zip(held_out[0].model.fusion.calibrations, subsystems, strict=True))
    return Predictions.of([embedded.clip for embedded, _ in held_out], target, fused, by_name)


def _comparison(parent: Manifest, old: Predictions[Clip], new: Predictions[Clip], title: str) -> dict[str, Evaluation]:
    seen = np.isin(short_digests(new.clips), parent.training.clip_digests).sum()
    if seen:
        title += f" (both are optimistic, because the parent was fitted on {seen} of these clips)"
    return {
        "kept_out": evaluation_of(new, f"The new version, on {title}"),
        "parent": evaluation_of(old, f"Its parent, {parent.version}, on the same clips"),
    }


def _new_version(
    parent: Manifest, model: Model, train: Sequence[EmbeddedClip], metrics: dict[str, Evaluation], *, synthetic: bool
) -> Manifest:
    clips = [embedded.clip for embedded in train]
    training = {
        "data_digest": fingerprint(clips),
        "clip_digests": np.union1d(parent.training.clip_digests, short_digests(clips)),
        "earbone_version": earbone.__version__,
    }
    if parent.training.recording_digests is not None:
        recordings = recording_digests(rows_by_file(clip.row for clip in clips))
        training["recording_digests"] = np.union1d(parent.training.recording_digests, recordings)
    notices = list(parent.notices)
    if synthetic and SYNTHETIC not in notices:
        notices.append(SYNTHETIC)
    changes = {
        "parent": parent.version,
        "created": timestamp(),
        "notices": notices,
        "metrics": metrics,
        "training": parent.training.model_copy(update=training),
        "model": model,
        "probe": Probe.of(model),
        "samples": {encoder: _carried(parent, encoder, train) for encoder in parent.samples},
    }
    return dated_version(parent.model_copy(update=changes))


def _carried(parent: Manifest, encoder: str, train: Sequence[EmbeddedClip]) -> Sample:
    """As many embeddings as before, now with some of the site's, so that adapting again keeps what was learned."""
    rng = np.random.default_rng(parent.training.seed)
    old = parent.samples[encoder].restored()
    new = []
    for row in rng.permutation(len(train))[: int(len(old) * _NEW_SHARE)]:
        best_window = train[row].fused(parent.model).max(axis=1).argmax()
        new.append(train[row].embeddings[encoder][best_window])
    kept = rng.permutation(len(old))[len(new) :]
    return Sample.of(np.vstack([old[kept], *new]))
