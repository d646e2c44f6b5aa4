"""Fits back ends and fusion again, staying as near to the parent as the new labels allow.

Each output has an interval that it should lie in, and the loss is its squared distance from there. For two classes that
is the SVM's own loss. The embeddings that the bundle carries are held to the outputs that they had, which is what lets
false alarms alone be learned without forgetting calls.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from earbone.backends import Linear
from earbone.bundle.manifest import Manifest, Sample
from earbone.fusion import Calibration
from earbone.model import Model, Subsystem
from earbone.parts import Floats
from earbone.target import Value
from earbone_trainer.adapting.heard import Heard
from earbone_trainer.fitting.fusion import Doubles

_MARGIN = 1.5  # in log odds, on either side of the threshold
_LABEL_WEIGHT = 4.0  # of a labelled clip, where a carried embedding has 1
_RIDGE = 100.0
_FUSION_RIDGE = 50.0  # in clips
_FEWEST_FOR_FUSION = 10


class Wanted(NamedTuple):
    lowest: Doubles
    highest: Doubles
    weights: Doubles

    def cost(self, outputs: Doubles) -> tuple[float, Doubles]:
        """And its slope."""
        excess = outputs - outputs.clip(self.lowest, self.highest)
        return float(self.weights @ excess**2) / 2, self.weights * excess


def adaptable(parent: Manifest) -> list[str]:
    """The subsystems with a linear back end, and embeddings to hold it by."""
    parts = parent.model.subsystems.items()
    return [name for name, part in parts if isinstance(part.back_end, Linear) and part.encoder in parent.samples]


def refit_back_ends(parent: Manifest, heard: Sequence[Heard]) -> Model:
    model, subsystems = parent.model, dict(parent.model.subsystems)
    windows = [clip.telling_windows(model) for clip in heard]
    sizes = np.array([len(rows) for rows in windows])
    targets = np.repeat([clip.clip.target for clip in heard], sizes)
    wanted = _wanted(model, targets, np.repeat(_LABEL_WEIGHT / sizes**0.5, sizes))
    for name in adaptable(parent):
        encoder, back_end = subsystems[name].encoder, subsystems[name].back_end
        assert isinstance(back_end, Linear)
        embeddings = np.concatenate([clip.embeddings[encoder][rows] for clip, rows in zip(heard, windows, strict=True)])
        alone, fused = model.fusion.calibrations[name], model.fusion.calibration
        if scale := alone.scale * fused.scale:
            as_fused = Calibration(scale=scale, offset=(alone.offset[0] * fused.scale + fused.offset[0],))
            back_end = _refit(back_end, as_fused, parent.samples[encoder], embeddings, wanted)
            subsystems[name] = Subsystem(encoder=encoder, back_end=back_end)
    return model.model_copy(update={"subsystems": subsystems})


def refit_fusion(model: Model, held_out: Sequence[Floats], targets: Floats) -> Model:
    """From each clip's (1 + subsystems, 1) outputs. It takes both classes, so false alarms alone change no weight."""
    sizes = [len(targets)] if isinstance(model.target, Value) else [np.sum(targets == 0), np.sum(targets == 1)]
    if min(sizes) < _FEWEST_FOR_FUSION:
        return model
    fusion, wanted = model.fusion, _wanted(model, targets, np.ones(len(targets)))
    outputs = fusion.calibration(np.array(held_out)[:, 1:])[..., 0].astype(np.float64)
    before = np.array([fusion.weights[name] for name in fusion.calibrations])

    def cost(weights: Doubles) -> float:
        return wanted.cost(outputs @ weights)[0] + _FUSION_RIDGE * float(np.sum((weights - before) ** 2)) / 2

    shares = scipy.optimize.LinearConstraint(np.ones(len(before)), 1, 1)
    after = scipy.optimize.minimize(cost, before, bounds=[(0, 1)] * len(before), constraints=shares).x.round(4)
    weights = dict(zip(fusion.calibrations, (after / after.sum()).tolist(), strict=True))
    return model.model_copy(update={"fusion": fusion.model_copy(update={"weights": weights})})


def _wanted(model: Model, targets: Doubles | Floats, weights: Doubles) -> Wanted:
    if model.threshold is None:
        return Wanted(np.asarray(targets, np.float64), np.asarray(targets, np.float64), weights)
    edge = scipy.special.logit(model.threshold)
    return Wanted(np.where(targets, edge + _MARGIN, -np.inf), np.where(targets, np.inf, edge - _MARGIN), weights)


def _refit(back_end: Linear, calibration: Calibration, sample: Sample, embeddings: Floats, wanted: Wanted) -> Linear:
    carried = sample.restored()
    centre, spread = carried.mean(axis=0), carried.std(axis=0)
    spread = spread + 0.1 * spread.mean()
    rows = np.concatenate([carried, embeddings])
    before, features = calibration(back_end(rows))[:, 0].astype(np.float64), (rows - centre) / spread
    had = before[: len(carried)]
    # However many labels there are, they never outweigh what the bundle knew.
    wanted = wanted._replace(weights=wanted.weights * min(1, len(had) / wanted.weights.sum()))
    everything = Wanted(*map(np.concatenate, zip((had, had, np.ones(len(had))), wanted, strict=True)))

    def cost(change: Doubles) -> tuple[float, Doubles]:
        loss, slope = everything.cost(before + features @ change.astype(np.float32))
        return loss + _RIDGE * float(change @ change) / 2, slope.astype(np.float32) @ features + _RIDGE * change

    weights = (_minimum(cost, len(centre)) / spread / calibration.scale)[:, None]
    return Linear(weights=back_end.weights + weights, bias=back_end.bias - centre @ weights)


def _minimum(cost: Callable[[Doubles], tuple[float, Doubles]], size: int) -> Doubles:
    return np.asarray(scipy.optimize.minimize(cost, np.zeros(size), jac=True, method="L-BFGS-B", tol=1e-6).x)
