"""Fits calibration, fusion and the threshold on held-out outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from earbone.fusion import Calibration, Fusion
from earbone.model import Scope
from earbone.parts import Floats
from earbone.scoring.summary import Pooled
from earbone.target import Scores, Target, Value

Doubles = NDArray[np.float64]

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
    unit, origin = (float(targets.std()), float(targets.mean())) if isinstance(target, Value) else (1, 0)

    def cost(parameters: Doubles) -> tuple[float, Doubles]:
        weights, offset = parameters[:systems], parameters[systems:]
        fused = np.einsum("csk,s->ck", inputs, weights) + offset
        if isinstance(target, Value):
            slope = (fused - (targets[:, None] - origin) / unit) / clips
            loss = np.sum(slope**2) * clips / 2
        else:
            loss, slope = _balanced_log_loss(fused, targets.astype(int))
        ridge = _RIDGE / clips * weights
        gradient = np.r_[np.einsum("csk,ck->s", inputs, slope) + ridge, slope.sum(axis=0)]
        return loss + ridge @ weights / 2, gradient

    bounds = [(0, None)] * systems + [(None, None)] * width
    start = np.r_[np.full(systems, 1 / systems), np.zeros(width)]
    best = scipy.optimize.minimize(cost, start, jac=True, bounds=bounds, tol=1e-10).x
    weights = best[:systems] * unit / spread
    return weights, best[systems:] * unit + origin - weights @ centre


def _balanced_log_loss(logits: Doubles, classes: NDArray[np.int64]) -> tuple[float, Doubles]:
    width, sizes = logits.shape[1], np.bincount(classes)
    shares = 1 / (sizes[classes] * np.count_nonzero(sizes))
    logs = scipy.special.log_softmax(np.pad(logits, ((0, 0), (int(width == 1), 0))), axis=1)
    truth = np.eye(logs.shape[1])[classes]
    return -shares @ (logs * truth).sum(axis=1), (shares[:, None] * (np.exp(logs) - truth))[:, -width:]


def clip_outputs(windows: Sequence[Pooled], scope: Scope, weights: Doubles) -> Floats:
    """(clips, systems, outputs) from each clip's (windows, systems, outputs), as the scorer pools them."""
    pooled = []
    for clip in windows:
        fused = np.einsum("wsk,s->wk", clip.outputs, weights.astype(np.float32))[:, None]
        pooled.append(Pooled(np.concatenate([fused, clip.outputs], axis=1), clip.seconds).reduce(scope))
    return np.stack([clip.outputs[1:] for clip in pooled])


def fit_fusion(
    held_out: Mapping[str, Sequence[Pooled]], targets: Floats, target: Target, scope: Scope
) -> tuple[Fusion, Floats]:
    """The fusion of these subsystems, and its output for each held-out clip.

    An event task's clip is judged by its best fused window, so the two are fitted by turns.
    """
    calibrations = {}
    for name, windows in held_out.items():
        scale, offset = fit_affine(clip_outputs(windows, scope, np.ones(1)), targets, target)
        calibrations[name] = Calibration(scale=scale[0], offset=tuple(offset))
    calibrated = []
    for clips in zip(*held_out.values(), strict=True):
        parts = [calibrate(clip.outputs) for calibrate, clip in zip(calibrations.values(), clips, strict=True)]
        calibrated.append(Pooled(np.concatenate(parts, axis=1), np.min([c.seconds for c in clips], axis=0)))

    weights = np.ones(len(held_out))
    for _ in range(_ROUNDS if scope == "events" else 1):
        outputs = clip_outputs(calibrated, scope, weights)
        weights, offset = fit_affine(outputs, targets, target)
    shares = weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))
    fusion = Fusion(
        calibrations=calibrations,
        weights=dict(zip(held_out, shares.tolist(), strict=True)),
        calibration=Calibration(scale=weights.sum(), offset=tuple(offset)),
    )
    outputs = clip_outputs(calibrated, scope, shares)
    return fusion, fusion.fuse(dict(zip(held_out, outputs.swapaxes(0, 1), strict=True)))


def choose_threshold(scores: Scores, targets: Floats, most_false_positives: float | None) -> float:
    """Even odds, raised if that would flag more than this share of the held-out negatives."""
    if most_false_positives is None:
        return 0.5
    rates, _, thresholds = roc_curve(targets, scores, drop_intermediate=False)
    allowed = thresholds[rates <= most_false_positives].min()
    return float(np.clip(np.ceil(allowed * 100) / 100, 0.5, 0.99))
