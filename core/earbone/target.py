"""What a task predicts. Each target turns a model's outputs into scores, and scores into a label."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from earbone.errors import ParameterError
from earbone.parts import Floats, Part

Scores = NDArray[np.float64]
Threshold = float | Mapping[str, float]
"""One for every class, or some classes' own."""

SCORE_DECIMALS = 6
"""Scores are rounded before they meet a threshold, so that a printed score agrees with its label."""


class Decision(NamedTuple):
    label: str | None
    column: int
    """The output whose score is reported."""
    threshold: float | None = None
    """The one that this score was held against."""


class _Target(Part):
    @property
    @abstractmethod
    def outputs(self) -> int:
        """The columns of its scores."""

    @abstractmethod
    def scores(self, outputs: Floats) -> Scores:
        """From calibrated outputs (..., outputs), in the same shape."""

    @abstractmethod
    def decide(self, scores: Scores) -> Decision:
        """From one recording's scores, (outputs,)."""

    @property
    def score_range(self) -> tuple[float, float]:
        return 0, 1

    def probabilities(self, scores: Scores) -> dict[str, float] | None:
        """Each class's, where one score does not tell them all."""
        return None

    def window_scores(self, scores: Scores, decision: Decision) -> Scores:
        """One score for each of a recording's (windows, outputs)."""
        return scores[:, decision.column]

    def with_threshold(self, threshold: Threshold) -> Self:
        raise ParameterError("invalid_parameter", "This task takes no threshold: it has no class to detect.")


class Thresholded(_Target):
    """Each output is the log odds of one class, which is present if it reaches its threshold."""

    @property
    @abstractmethod
    def class_thresholds(self) -> dict[str, float]:
        """In the order of the outputs."""

    @property
    @abstractmethod
    def negative(self) -> str:
        """The label when no class is present."""

    @abstractmethod
    def _replace_thresholds(self, thresholds: dict[str, float]) -> Self: ...

    @property
    def positives(self) -> tuple[str, ...]:
        """The class of each output."""
        return tuple(self.class_thresholds)

    @property
    def outputs(self) -> int:
        return len(self.class_thresholds)

    def scores(self, outputs: Floats) -> Scores:
        sigmoid: Scores = (1 + np.tanh(outputs.astype(np.float64) / 2)) / 2
        return sigmoid.round(SCORE_DECIMALS)

    def present(self, scores: Scores) -> NDArray[np.bool_]:
        """Which of (..., outputs) reach their thresholds. NaN does not."""
        return scores >= list(self.class_thresholds.values())

    def decide(self, scores: Scores) -> Decision:
        """The class with the highest score of those that are present."""
        present = self.present(scores)
        if present.any():
            column = int(np.where(present, scores, -1).argmax())
            label = self.positives[column]
        else:
            column = int(scores.argmax())
            label = self.negative
        return Decision(label, column, self.class_thresholds[self.positives[column]])

    def window_scores(self, scores: Scores, decision: Decision) -> Scores:
        return np.asarray(scores.max(axis=-1))

    def with_threshold(self, threshold: Threshold) -> Self:
        changes = threshold if isinstance(threshold, Mapping) else dict.fromkeys(self.positives, threshold)
        for label, value in changes.items():
            if label not in self.positives:
                cause = f"There is no threshold for '{label}'."
                raise ParameterError("invalid_parameter", f"{cause} The classes are: {', '.join(self.positives)}.")
            if not 0 <= value <= 1:
                raise ParameterError("invalid_parameter", f"The threshold must be from 0 to 1, not {value}.")
        return self._replace_thresholds({**self.class_thresholds, **changes})


class TwoClasses(Thresholded):
    kind: Literal["classes"] = "classes"
    labels: tuple[str, str]
    """The negative class, and the positive one."""
    threshold: float = 0.5

    @property
    def class_thresholds(self) -> dict[str, float]:
        return {self.labels[1]: self.threshold}

    @property
    def negative(self) -> str:
        return self.labels[0]

    def _replace_thresholds(self, thresholds: dict[str, float]) -> Self:
        return self.model_copy(update={"threshold": thresholds[self.labels[1]]})


class MultiLabel(Thresholded):
    """Any number of classes at once, such as a ship and a whale."""

    kind: Literal["multilabel"] = "multilabel"
    labels: tuple[str, ...] = Field(min_length=1)
    background: str
    thresholds: dict[str, float]

    @model_validator(mode="after")
    def _has_every_threshold(self) -> Self:
        if set(self.thresholds) != set(self.labels):
            raise ValueError("each class needs one threshold")
        return self

    @property
    def class_thresholds(self) -> dict[str, float]:
        return {label: self.thresholds[label] for label in self.labels}

    @property
    def negative(self) -> str:
        return self.background

    def _replace_thresholds(self, thresholds: dict[str, float]) -> Self:
        return self.model_copy(update={"thresholds": thresholds})

    def probabilities(self, scores: Scores) -> dict[str, float]:
        return dict(zip(self.labels, scores.tolist(), strict=True))


class MultiClass(_Target):
    """One of three or more classes. Its outputs are the logits of a softmax."""

    kind: Literal["classes"] = "classes"
    labels: tuple[str, ...] = Field(min_length=3)

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def scores(self, outputs: Floats) -> Scores:
        logits = outputs.astype(np.float64)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        softmax: Scores = odds / odds.sum(axis=-1, keepdims=True)
        return softmax.round(SCORE_DECIMALS)

    def decide(self, scores: Scores) -> Decision:
        column = int(scores.argmax())
        return Decision(self.labels[column], column)

    def probabilities(self, scores: Scores) -> dict[str, float]:
        return dict(zip(self.labels, scores.tolist(), strict=True))


class Value(_Target):
    """A number on a scale, such as sleepiness from 1 to 9."""

    kind: Literal["value"] = "value"
    lowest: float
    highest: float

    @property
    def outputs(self) -> int:
        return 1

    @property
    def score_range(self) -> tuple[float, float]:
        return self.lowest, self.highest

    def scores(self, outputs: Floats) -> Scores:
        return outputs.astype(np.float64).clip(self.lowest, self.highest).round(SCORE_DECIMALS)

    def decide(self, scores: Scores) -> Decision:
        return Decision(label=None, column=0)


Target = TwoClasses | MultiLabel | MultiClass | Value
EventTarget = TwoClasses | MultiLabel


def parse_threshold(texts: Sequence[str] | None) -> Threshold | None:
    """As the command line and HTTP take it: one number, or LABEL=NUMBER for each class that is to change."""
    by_label = {}
    for text in texts or []:
        label, _, number = text.rpartition("=")
        try:
            by_label[label] = float(number)
        except ValueError:
            cause = f"The threshold '{text}' is not a number from 0 to 1, or LABEL=NUMBER."
            raise ParameterError("invalid_parameter", cause) from None
    if "" not in by_label:
        return by_label or None
    if len(by_label) > 1:
        raise ParameterError("invalid_parameter", "Give one threshold for all classes, or LABEL=NUMBER for each.")
    return by_label[""]
