"""Fits calibration and fusion on held-out outputs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import scipy.optimize
import scipy.special

from earbone.fusion import Calibration, Fusion
from earbone.model import Scope
from earbone.parts import Doubles, Floats
from earbone.scoring.pooling import Pooled
from earbone.target import MultiClass, Target, Value

_Loss = Callable[[Doubles], tuple[float, Doubles]]
"""From outputs (clips, outputs) to a loss and its gradient."""

_ROUNDS = 3
_RIDGE = 0.5  # in clips: keeps weights finite when the classes separate, and shares them among equals


def fit_affine(outputs: Floats, targets: Floats, target: Target) -> tuple[Doubles, Doubles]:
    """Weights of 0 or more (systems,) and an offset (outputs,), for (clips, systems, outputs).

    Classes get BOSARIS's prior-weighted logistic regression at equal priors. A value gets least squares.
    """
    clips, systems, width = outputs.shape
    centre = outputs.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(np.mean((outputs - centre) ** 2, axis=(0, 2))) + 1e-12
    inputs = (outputs - centre) / spread[:, None]
    unit, origin = 1.0, 0.0
    loss: _Loss
    if isinstance(target, Value):
        unit, origin = float(targets.std()), float(targets.mean())
        loss = partial(_squared_loss, (targets - origin) / unit)
    elif isinstance(target, MultiClass):
        loss = partial(_softmax_loss, targets)
    else:
        loss = partial(_sigmoid_loss, targets)

    def cost(parameters: Doubles) -> tuple[float, Doubles]:
        weights, offset = np.split(parameters, [systems])
        value, slope = loss(np.einsum("csk,s->ck", inputs, weights) + offset)
        ridge = _RIDGE / clips * weights
        gradient = np.r_[np.einsum("csk,ck->s", inputs, slope) + ridge, slope.sum(axis=0)]
        return value + ridge @ weights / 2, gradient

    bounds = [(0, None)] * systems + [(None, None)] * width
    start = np.r_[np.full(systems, 1 / systems), np.zeros(width)]
    best = scipy.optimize.minimize(cost, start, jac=True, bounds=bounds, tol=1e-10).x
    weights = best[:systems] * unit / spread
    return weights, best[systems:] * unit + origin - weights @ centre


def _squared_loss(targets: Floats, outputs: Doubles) -> tuple[float, Doubles]:
    errors = outputs - targets
    return float(np.mean(errors**2)) / 2, errors / len(errors)


def _softmax_loss(targets: Floats, logits: Doubles) -> tuple[float, Doubles]:
    """Each class that is there weighs the same."""
    sizes = targets.sum(axis=0)
    shares = 1 / (targets @ sizes * np.count_nonzero(sizes))
    logs = scipy.special.log_softmax(logits, axis=1)
    return -shares @ (logs * targets).sum(axis=1), shares[:, None] * (np.exp(logs) - targets)


def _sigmoid_loss(targets: Floats, logits: Doubles) -> tuple[float, Doubles]:
    """Each class weighs the same, and so do its presence and its absence. What is unknown weighs nothing."""
    present = targets == 1
    absent = targets == 0
    shares = present / present.sum(axis=0).clip(min=1) + absent / absent.sum(axis=0).clip(min=1)
    shares /= shares.sum()
    losses = np.logaddexp(0, np.where(present, -logits, logits))
    return float(np.sum(shares * losses)), shares * (scipy.special.expit(logits) - present)


def clip_outputs(windows: Sequence[Pooled], scope: Scope, weights: Doubles) -> Floats:
    """(clips, systems, outputs) from each clip's (windows, systems, outputs), as the scorer pools them."""
    pooled = []
    for clip in windows:
        fused = np.einsum("wsk,s->wk", clip.outputs, weights.astype(np.float32))[:, None]
        with_fused = Pooled(np.concatenate([fused, clip.outputs], axis=1), clip.seconds)
        pooled.append(with_fused.reduce(scope).outputs[1:])
    return np.stack(pooled)


def fit_fusion(
    held_out: Mapping[str, Sequence[Pooled]], targets: Floats, target: Target, scope: Scope
) -> tuple[Fusion, Floats]:
    """The fusion of these subsystems, and its output for each held-out clip.

    An event task's clip is judged by its best fused window, so the two are fitted by turns.
    """
    calibrations = {}
    for name, windows in held_out.items():
        (scale,), offset = fit_affine(clip_outputs(windows, scope, np.ones(1)), targets, target)
        calibrations[name] = Calibration(scale=scale, offset=tuple(offset))
    calibrated = []
    for by_subsystem in zip(*held_out.values(), strict=True):
        pairs = zip(calibrations.values(), by_subsystem, strict=True)
        outputs = np.concatenate([calibrate(windows.outputs) for calibrate, windows in pairs], axis=1)
        calibrated.append(Pooled(outputs, np.min([windows.seconds for windows in by_subsystem], axis=0)))

    weights = np.ones(len(held_out))
    for _ in range(_ROUNDS if scope == "events" else 1):
        weights, offset = fit_affine(clip_outputs(calibrated, scope, weights), targets, target)
    shares = weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))
    fusion = Fusion(
        calibrations=calibrations,
        weights=dict(zip(held_out, shares.tolist(), strict=True)),
        calibration=Calibration(scale=weights.sum(), offset=tuple(offset)),
    )
    by_name = zip(held_out, clip_outputs(calibrated, scope, shares).swapaxes(0, 1), strict=True)
    return fusion, fusion.fuse(dict(by_name))
