"""From a bundle and a site's labels to a new version, and a comparison of the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from sklearn.model_selection import GroupKFold

import earbone
from earbone.bundle.folder import dated_version
from earbone.bundle.manifest import Manifest, Sample
from earbone.bundle.probe import Probe
from earbone.errors import ParameterError
from earbone.model import Model
from earbone.parts import Floats
from earbone.predictor import Predictor
from earbone.result import Notice
from earbone_trainer.adapting.budget import Budget, threshold_for
from earbone_trainer.adapting.heard import Heard, hear
from earbone_trainer.adapting.refit import adaptable, refit_back_ends, refit_fusion
from earbone_trainer.corpus.clips import Clip, fingerprint, short_digests, targets_of
from earbone_trainer.corpus.splits import join_twin_groups
from earbone_trainer.errors import DataError
from earbone_trainer.reporting.metrics import Predictions, evaluation_of

_FOLDS = 5
_NEW_SHARE = 0.25  # at most, of the embeddings that the new version carries


@dataclass(frozen=True)
class Adaptation:
    manifest: Manifest
    """Its metrics are the comparison."""
    kept_out: Predictions | None
    findings: list[str]


def require_adaptable(parent: Manifest) -> None:
    model = parent.model
    if model.target.outputs > 1:
        cause = f"Task '{parent.task}' has more than two classes."
    elif not any(model.fusion.weights[name] for name in adaptable(parent)):
        cause = f"Bundle {parent.task}/{parent.version} has no linear SVM with a weight in its fusion."
    else:
        return
    raise ParameterError("not_adaptable", f"{cause} It cannot be adapted: use earbone-train fit.")


def adapt(parent: Manifest, clips: Sequence[Clip], budget: Budget | None, notices: Sequence[Notice]) -> Adaptation:
    """Rows of devel and test are kept out. With none, each group is kept out in turn, and then all are fitted on."""
    fitted_on = join_twin_groups([clip for clip in clips if clip.row.split in (None, "train")])
    if not fitted_on:
        raise DataError("There are no rows in the train split to adapt on.")
    train = hear(parent.model, fitted_on)
    apart = hear(parent.model, [clip for clip in clips if clip.row.split in ("devel", "test")])
    model, folds = refit_back_ends(parent, train), _folds(parent, train)
    held_out = [(clip, fitted) for fitted, members in folds for clip in members]
    targets = targets_of([clip.clip for clip, _ in held_out])
    model = refit_fusion(model, [clip.outputs(fitted) for clip, fitted in held_out], targets)
    findings = [f"Adapted from {parent.version} on {len(train)} labelled clips."]
    if budget:
        rate = threshold_for(Predictor(parent.model_copy(update={"model": model})), budget)
        model = model.model_copy(update={"threshold": rate.threshold})
        findings.append(rate.described(budget.per_hour))

    if apart:
        title, compared = "the devel and test rows", [(clip, model) for clip in apart]
    else:
        title = "each group while it was kept out of the back ends"
        compared = [(clip, fitted.model_copy(update={"fusion": model.fusion})) for clip, fitted in held_out]
    kept_out, metrics = None, {}
    if compared:
        kept_out = _predictions(compared, model)
        before = _predictions([(clip, parent.model) for clip, _ in compared], parent.model)
        if seen := np.isin(short_digests(kept_out.clips), parent.training.clip_digests).sum():
            title += f" (both are flattered: the parent was fitted on {seen} of these clips)"
        metrics["kept_out"] = evaluation_of(kept_out, f"The new version, on {title}")
        metrics["parent"] = evaluation_of(before, f"Its parent, {parent.version}, on the same clips")
    else:
        findings.append("The labels are all of one group, so none could be kept out to compare the versions on.")

    training = parent.training.model_copy(
        update={
            "data_digest": fingerprint(fitted_on),
            "clip_digests": np.union1d(parent.training.clip_digests, short_digests(fitted_on)),
            "earbone_version": earbone.__version__,
        }
    )
    changes = {
        "parent": parent.version,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "notices": [*parent.notices, *(notice for notice in notices if notice not in parent.notices)],
        "metrics": metrics,
        "training": training,
        "model": model,
        "probe": Probe.of(model),
        "samples": {name: _carried(sample, name, train, parent) for name, sample in parent.samples.items()},
    }
    return Adaptation(dated_version(parent.model_copy(update=changes)), kept_out, findings)


def _folds(parent: Manifest, train: Sequence[Heard]) -> list[tuple[Model, list[Heard]]]:
    """Models, each with the clips that it was not fitted on."""
    groups = [clip.clip.group for clip in train]
    if (count := min(_FOLDS, len(set(groups)))) < 2:
        return []
    return [
        (refit_back_ends(parent, [train[index] for index in fit]), [train[index] for index in held])
        for fit, held in GroupKFold(count).split(groups, groups=groups)
    ]


def _predictions(compared: Sequence[tuple[Heard, Model]], model: Model) -> Predictions:
    fused, *subsystems = model.target.scores(np.stack([clip.outputs(fitted) for clip, fitted in compared], axis=1))
    by_name = dict(zip(model.fusion.calibrations, subsystems, strict=True))
    return Predictions([clip.clip for clip, _ in compared], model.target, model.threshold, fused, by_name)


def _carried(sample: Sample, encoder: str, train: Sequence[Heard], parent: Manifest) -> Sample:
    """As many as before, now with some of the site's, so that adapting again keeps what was learned here."""
    rng, size, model = np.random.default_rng(parent.training.seed), len(sample.targets), parent.model
    new = [train[index] for index in rng.permutation(len(train))[: int(size * _NEW_SHARE)]]
    old = rng.permutation(size)[len(new) :]
    rows: list[Floats] = [c.embeddings[encoder][c.window_outputs(model)[:, 0, 0].argmax()] for c in new]
    targets = np.r_[sample.targets[old], targets_of([clip.clip for clip in new])]
    return Sample.of(np.vstack([sample.restored()[old], *rows]), targets)
