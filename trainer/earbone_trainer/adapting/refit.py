"""Fits back ends and fusion again, staying as near to the parent as the new labels allow.

Each output has an interval that it should lie in, and the loss is its squared distance from there. For classes that is
the SVM's own loss. The embeddings that the bundle carries are held to the outputs that they had, so that labels of one
class alone do not make it forget the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import ArrayLike, NDArray

from earbone.backends import BackEnd, Linear
from earbone.bundle.manifest import Manifest
from earbone.fusion import Calibration
from earbone.model import Model, Subsystem
from earbone.parts import Doubles, Floats
from earbone.target import Target, Thresholded
from earbone.veto import Directions
from earbone_trainer.adapting.embedded import EmbeddedClip
from earbone_trainer.adapting.examples import Examples, examples_by_encoder
from earbone_trainer.adapting.vetoes import Output, refit_vetoes

_MARGIN = 1.5  # in log odds, on either side of the threshold
_LABEL_WEIGHT = 4.0  # of a labelled clip, where a carried embedding has 1
_RIDGE = 100.0
_FUSION_RIDGE = 50.0  # in clips
_FEWEST_FOR_FUSION = 10


def _edges(target: Thresholded) -> Doubles:
    """The thresholds in log odds. One of 0 or 1 would be infinitely far away."""
    return np.asarray(scipy.special.logit(np.clip(list(target.class_thresholds.values()), 1e-4, 1 - 1e-4)))


@dataclass(frozen=True)
class _Intervals:
    """Where each of some outputs should lie, and how much that matters."""

    lowest: Doubles
    highest: Doubles
    weights: Doubles

    @classmethod
    def of_labels(
        cls, target: Target, columns: int | NDArray[np.intp], labels: ArrayLike, weights: Doubles
    ) -> "_Intervals":
        """From encoded labels, and the output that each is of."""
        wanted = np.asarray(labels, np.float64)
        if not isinstance(target, Thresholded):
            return cls(wanted, wanted, weights)
        edges = _edges(target)[columns]
        return cls(np.where(wanted, edges + _MARGIN, -np.inf), np.where(wanted, np.inf, edges - _MARGIN), weights)

    def cost(self, outputs: Doubles) -> tuple[float, Doubles]:
        """And its gradient."""
        excess = outputs - outputs.clip(self.lowest, self.highest)
        return float(self.weights @ excess**2) / 2, self.weights * excess


def adaptable(parent: Manifest) -> list[str]:
    """The subsystems with a linear back end, and embeddings to hold it by."""
    parts = parent.model.subsystems.items()
    return [name for name, part in parts if isinstance(part.back_end, Linear) and part.encoder in parent.samples]


def refit_back_ends(parent: Manifest, clips: Sequence[EmbeddedClip]) -> Model:
    """Each output by itself. One that no label speaks of stays as it was."""
    model = parent.model
    for column in range(model.target.outputs):
        examples = examples_by_encoder(parent.model, clips, column)
        subsystems = dict(model.subsystems)
        for name in adaptable(parent) if examples else ():
            encoder = subsystems[name].encoder
            carried = parent.samples[encoder].restored()
            subsystems[name] = _refit_subsystem(model, name, column, carried, examples[encoder])
        model = model.model_copy(update={"subsystems": subsystems})
    return model


def _refit_subsystem(model: Model, name: str, column: int, carried: Floats, labelled: Examples) -> Subsystem:
    subsystem = model.subsystems[name]
    calibration = _as_if_alone(model, name)
    if not calibration.scale:
        return subsystem
    directions = _directions(carried)
    back_end = _refit_output(model, subsystem.back_end, calibration, column, carried, labelled, directions)
    subsystem = subsystem.model_copy(update={"back_end": back_end})
    if not model.event_target:
        return subsystem
    unit = 1 / calibration.scale
    output = Output(column, (_edges(model.event_target)[column] - calibration.offset[column]) * unit, unit)
    return refit_vetoes(subsystem, output, carried, labelled, directions)


def _directions(carried: Floats) -> Directions:
    spread = carried.std(axis=0)
    return Directions(centre=carried.mean(axis=0), spread=spread + 0.1 * spread.mean())


def _refit_output(
    model: Model,
    back_end: BackEnd,
    calibration: Calibration,
    column: int,
    carried: Floats,
    labelled: Examples,
    directions: Directions,
) -> Linear:
    assert isinstance(back_end, Linear)
    centre, spread = directions.centre, directions.spread
    rows = np.concatenate([carried, labelled.embeddings])
    features = (rows - centre) / spread
    before = calibration(back_end(rows))[:, column].astype(np.float64)
    old = slice(len(carried))
    new = slice(len(carried), None)
    unchanged = _Intervals(before[old], before[old], np.ones(len(carried)))
    # However many labels there are, they never outweigh what the bundle knew.
    weights = labelled.weights * min(_LABEL_WEIGHT, len(carried) / labelled.weights.sum())
    wanted = _Intervals.of_labels(model.target, column, labelled.labels, weights)
    if model.event_target:  # false alarms need only not rise, as a veto takes them
        wanted = replace(wanted, highest=np.maximum(wanted.highest, before[new]))

    def cost(change: Doubles) -> tuple[float, Doubles]:
        outputs = before + features @ change.astype(np.float32)
        old_loss, old_slope = unchanged.cost(outputs[old])
        new_loss, new_slope = wanted.cost(outputs[new])
        gradient = np.concatenate([old_slope, new_slope], dtype=np.float32) @ features + _RIDGE * change
        return old_loss + new_loss + _RIDGE * float(change @ change) / 2, gradient

    best = scipy.optimize.minimize(cost, np.zeros(len(centre)), jac=True, method="L-BFGS-B", tol=1e-6).x
    change = np.zeros_like(back_end.weights)
    change[:, column] = best / spread / calibration.scale
    return Linear(weights=back_end.weights + change, bias=back_end.bias - centre @ change)


def _as_if_alone(model: Model, subsystem: str) -> Calibration:
    """From its raw outputs to the fused ones, if it had all the weight."""
    own = model.fusion.calibrations[subsystem]
    fused = model.fusion.calibration
    offset = np.array(own.offset) * fused.scale + fused.offset
    return Calibration(scale=own.scale * fused.scale, offset=tuple(offset))


def refit_fusion(model: Model, held_out: Floats, targets: Floats) -> Model:
    """From (clips, 1 + subsystems, outputs). It takes positives and negatives, so false alarms change no weight."""
    known = ~np.isnan(targets)
    sizes = [np.sum(targets == 0), np.sum(targets == 1)] if isinstance(model.target, Thresholded) else [known.sum()]
    if min(sizes) < _FEWEST_FOR_FUSION:
        return model
    fusion = model.fusion
    _, columns = np.nonzero(known)
    wanted = _Intervals.of_labels(model.target, columns, targets[known], np.ones(len(columns)))
    outputs = fusion.calibration(held_out[:, 1:]).swapaxes(1, 2)[known].astype(np.float64)
    before = np.array([fusion.weights[name] for name in fusion.calibrations])

    def cost(weights: Doubles) -> float:
        loss, _ = wanted.cost(outputs @ weights)
        return loss + _FUSION_RIDGE * float(np.sum((weights - before) ** 2)) / 2

    add_up_to_one = scipy.optimize.LinearConstraint(np.ones(len(before)), 1, 1)
    after = scipy.optimize.minimize(cost, before, bounds=[(0, 1)] * len(before), constraints=add_up_to_one).x.round(4)
    weights = dict(zip(fusion.calibrations, (after / after.sum()).tolist(), strict=True))
    return model.model_copy(update={"fusion": fusion.model_copy(update={"weights": weights})})
