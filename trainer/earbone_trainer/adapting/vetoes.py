"""Learns to silence a site's false alarms.

Moving the back end would do that too, but it would lower every call a little, and lose the many that lie just over the
threshold. A veto asks a second question, whether this is one of the false alarms, and changes nothing else.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from earbone.backends import Linear
from earbone.model import Subsystem
from earbone.parts import Floats
from earbone.veto import Directions, Veto
from earbone_trainer.adapting.examples import Examples

# In log odds.
_NEARLY_FLAGGED = 1.5
_CLEARANCE = 0.5
_SVM_MARGIN = 4.0  # so wide that a plain call keeps its score

_C = 2.0
_LABEL_WEIGHT = 5.0  # of a labelled clip, where a carried embedding has 1
_WEIGHT_OF_A_KIND = 75.0  # about ten clips
_MOST_KINDS = 16


@dataclass(frozen=True)
class Output:
    """One output of a back end, on the back end's own scale."""

    column: int
    threshold: float
    unit: float
    """What adds 1 to the log odds."""


def refit_vetoes(
    subsystem: Subsystem, output: Output, carried: Floats, labelled: Examples, directions: Directions
) -> Subsystem:
    """Earlier vetoes let the labelled calls through, and a new one takes the false alarms that are left."""
    labelled = labelled.weighted(_LABEL_WEIGHT)
    calls = labelled.select(labelled.labels == 1)
    vetoes = []
    for veto in subsystem.vetoes:
        if veto.output == output.column:
            carried = carried[veto(carried) >= output.threshold]  # an adapted bundle carries false alarms too
            vetoes.append(_letting_through(veto, output, calls.embeddings))
        else:
            vetoes.append(veto)
    subsystem = subsystem.model_copy(update={"vetoes": tuple(vetoes)})

    is_high = subsystem(labelled.embeddings)[:, output.column] > output.threshold - _NEARLY_FLAGGED * output.unit
    alarms = labelled.select(is_high & (labelled.labels == 0))
    if not len(alarms.labels):
        return subsystem
    spared = calls.joined(Examples(carried, np.ones(len(carried), np.float32), np.ones(len(carried))))
    svms = [_svm(kind.joined(spared), directions) for kind in _kinds(alarms, directions)]
    slope = _SVM_MARGIN * output.unit
    weights = np.concatenate([svm.coef_ for svm in svms]).T
    bias = np.concatenate([svm.intercept_ for svm in svms])
    ceilings = Linear(weights=slope * weights, bias=slope * bias + output.threshold)
    vetoes.append(Veto(output=output.column, directions=directions, ceilings=ceilings))
    return subsystem.model_copy(update={"vetoes": tuple(vetoes)})


def _letting_through(veto: Veto, output: Output, calls: Floats) -> Veto:
    lowest = veto.ceilings(veto.directions(calls)).min(axis=0, initial=np.inf)
    lift = (output.threshold + _CLEARANCE * output.unit - lowest).clip(min=0)
    ceilings = Linear(weights=veto.ceilings.weights, bias=veto.ceilings.bias + lift)
    return veto.model_copy(update={"ceilings": ceilings})


def _kinds(alarms: Examples, directions: Directions) -> list[Examples]:
    """Clusters of similar ones. One boundary around unlike sounds would take in the calls that lie between them."""
    count = int(np.clip(alarms.weights.sum() / _WEIGHT_OF_A_KIND, 1, _MOST_KINDS))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # copies give fewer clusters
        clusters = KMeans(count, n_init=3, random_state=0)
        kinds = clusters.fit_predict(directions(alarms.embeddings), sample_weight=alarms.weights)
    return [alarms.select(kinds == kind) for kind in np.unique(kinds)]


def _svm(examples: Examples, directions: Directions) -> LinearSVC:
    svm = LinearSVC(C=_C, dual=False, tol=1e-3)
    return svm.fit(directions(examples.embeddings), examples.labels, examples.weights)
