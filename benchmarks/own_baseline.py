"""Whether a speaker's own neutral recordings help to tell when they are not neutral.

    python benchmarks/own_baseline.py DATA_DIR TASK MODELS_DIR

TASK is a bundle of a default speech recipe that was trained on other data. On each of its encoders, and for each
emotion of `emodb` against neutral, an SVM is fitted with one speaker left out. Three of that speaker's neutral clips
are the reference, and are not measured. The change is a clip's score less the mean of theirs. Draws are averaged.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import earbone
from sounds import rows_of

REFERENCES = 3
DRAWS = 20


def aucs(scores: np.ndarray, is_other: np.ndarray, speakers: np.ndarray, seed: int) -> tuple[float, float]:
    """Of the scores, and of the changes, over every speaker's clips together."""
    rng = np.random.default_rng(seed)
    changes = scores.copy()
    measured = np.ones(len(scores), bool)
    for speaker in np.unique(speakers):
        references = rng.choice(np.flatnonzero((speakers == speaker) & ~is_other), REFERENCES, replace=False)
        changes[speakers == speaker] -= scores[references].mean()
        measured[references] = False
    return tuple(roc_auc_score(is_other[measured], values[measured]) for values in (scores, changes))


def by_emotion(embeddings: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Iterator[np.ndarray]:
    svm = make_pipeline(StandardScaler(), LinearSVC(C=1e-3, class_weight="balanced"))
    for emotion in sorted(set(labels) - {"neutral"}):
        pair = np.isin(labels, ["neutral", emotion])
        is_other = labels[pair] == emotion
        folds = {"groups": speakers[pair], "cv": LeaveOneGroupOut()}
        scores = cross_val_predict(svm, embeddings[pair], is_other, method="decision_function", **folds)
        yield np.mean([aucs(scores, is_other, speakers[pair], seed) for seed in range(DRAWS)], axis=0)


if __name__ == "__main__":
    rows = rows_of(Path(sys.argv[1], "emodb"))
    predictor = earbone.load(sys.argv[2], models=sys.argv[3])
    clips = [predictor.embed(path).clip for path in rows]
    labels, speakers = (np.array([row[column] for row in rows.values()]) for column in ("label", "group"))
    print("| Encoder | Mean AUC of the score | Of the change | Emotions that gain |\n" + "| --- " * 4 + "|")
    for encoder in clips[0]:
        plain, changed = np.transpose([*by_emotion(np.array([clip[encoder] for clip in clips]), labels, speakers)])
        print(f"| {encoder} | {plain.mean():.3f} | {changed.mean():.3f} | {np.sum(changed > plain)} of {len(plain)} |")
