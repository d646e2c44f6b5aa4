"""What a recipe predicts."""

from typing import Literal, Self

from pydantic import model_validator

from earbone.parts import Part


class TargetRecipe(Part):
    kind: Literal["classes", "multilabel", "value"] = "classes"
    """A clip has one of the `classes`. With `multilabel`, any number of them may be present at once."""
    positive: str | tuple[str, ...] = ()
    """Of two classes, the one that scores high: the first of these names that the data has."""
    background: str = "noise"
    """The label of what annotations leave unmarked."""
    merge: dict[str, tuple[str, ...]] = {}
    """A class's name, and patterns for the labels that belong to it. The first class that matches wins."""

    @property
    def positives(self) -> tuple[str, ...]:
        return (self.positive,) if isinstance(self.positive, str) else self.positive

    @model_validator(mode="after")
    def _positive_has_a_meaning(self) -> Self:
        if self.kind == "multilabel" and self.positive:
            raise ValueError("every class but the background is detected, so `positive` must be []")
        return self
