"""From the labels as written to a target and its numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal

from earbone.parts import Part
from earbone.progress import say
from earbone.target import Classes, Target, Value
from earbone_trainer.corpus.rows import Row
from earbone_trainer.corpus.spreadsheet import number
from earbone_trainer.errors import DataError


class TargetRecipe(Part):
    kind: Literal["classes", "value"] = "classes"
    positive: str | tuple[str, ...] = ()
    """Of two classes, the one that scores high: the first of these names that the data has."""
    merge: dict[str, tuple[str, ...]] = {}
    """A class's name, and patterns for the labels that belong to it. The first class that matches wins."""

    @property
    def positives(self) -> tuple[str, ...]:
        return (self.positive,) if isinstance(self.positive, str) else self.positive

    def merged(self, rows: Sequence[Row]) -> list[Row]:
        def name(label: str) -> str:
            matches = (
                name
                for name, patterns in self.merge.items()
                if any(fnmatchcase(label.casefold(), pattern.casefold()) for pattern in (name, *patterns))
            )
            return next(matches, label)

        return [replace(row, label=name(row.label)) if row.label and not row.is_gap else row for row in rows]

    def resolve(self, rows: Sequence[Row], *, events: bool) -> Target:
        """The target that these rows define. Labels that differ only in case are one class."""
        written = Counter(row.label for row in rows if row.label is not None)
        if self.kind == "value":
            values = [value for label in written if (value := _number_or_none(label)) is not None]
            if len(set(values)) < 2:
                cause = f"This recipe predicts a number, but the labels are: {_listed(written)}."
                raise DataError(f"{cause} For classes, add --set target.kind=classes.")
            return Value(lowest=min(values), highest=max(values))

        spellings: dict[str, str] = {}
        sizes: Counter[str] = Counter()
        for label, count in written.most_common():
            sizes[spellings.setdefault(label.casefold(), label)] += count
        if len(sizes) < 2 or (events and len(sizes) > 2):
            need = "Finding events takes exactly" if events else "Training takes at least"
            remedy = """ Join labels with --set 'target.merge={orca=["S*", "call"], noise=["*"]}'.""" * (len(sizes) > 2)
            raise DataError(f"{need} two classes, but the labels are: {_listed(sizes)}.{remedy}")
        if len(sizes) > 2:
            return Classes(labels=tuple(sorted(sizes)))
        return Classes(labels=self._negative_and_positive(sizes, spellings, events=events))

    def _negative_and_positive(
        self, sizes: Counter[str], spellings: dict[str, str], *, events: bool
    ) -> tuple[str, ...]:
        names = (self.positive,) if isinstance(self.positive, str) else (*self.positive, "1", "true", "yes")
        positive = next((spellings[name.casefold()] for name in names if name.casefold() in spellings), None)
        if positive is None:
            if events or isinstance(self.positive, str):
                cause = f"No label is '{names[0]}': they are {_listed(sizes)}."
                raise DataError(f"{cause} Name the class to detect with --set target.positive=LABEL.")
            positive = min(sorted(sizes), key=sizes.__getitem__)
            say(f"Scores will be the probability of '{positive}'. To change that: --set target.positive=LABEL")
        return (*(label for label in sizes if label != positive), positive)


def _number_or_none(label: str) -> float | None:
    try:
        return number(label)
    except ValueError:
        return None


def _listed(counts: Counter[str]) -> str:
    shown = [f"{label} ({count})" for label, count in counts.most_common(12)]
    return ", ".join(shown) + ", ..." * (len(counts) > len(shown)) or "none"


def encode_label(target: Target, label: str) -> float:
    """A class's index, or the value itself."""
    if isinstance(target, Value):
        return number(label)
    known = [name.casefold() for name in target.labels]
    if label.casefold() not in known:
        raise ValueError(f"the label '{label}' is not one of {', '.join(target.labels)}")
    return known.index(label.casefold())
