"""From the labels as written to a target, and from each label to what the model's outputs should say."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from earbone.errors import DataError
from earbone.parts import Floats
from earbone.progress import say
from earbone.spreadsheet import first_spellings, number, numbers_among
from earbone.target import MultiClass, MultiLabel, Target, Thresholded, TwoClasses, Value
from earbone_trainer.corpus.missing_codes import missing_codes
from earbone_trainer.corpus.rows import Listing, Row
from earbone_trainer.recipes.recipe import Recipe
from earbone_trainer.recipes.target import TargetRecipe

Encoded = tuple[float, ...]
"""For each output: 1 if its class is present, 0 if it is absent, or the value itself. NaN if that is not known."""

_USUAL_POSITIVES = ("1", "1.0", "true", "yes")
_MOST_LISTED = 12


def name_rows(listing: Listing, recipe: TargetRecipe, *, plain_mark: str | None, background: str) -> list[Row]:
    """Each row under the name of its class. A mark with no label is `plain_mark`, and a problem if that is None."""
    rows = []
    for row in listing.rows:
        label = plain_mark if row.is_mark and not row.label else row.label
        if row.is_gap:
            rows.append(replace(row, label=background))
        elif row.is_mark and label is None:
            listing.problems.append(f"{row.place}: the mark has no label, and there are several classes.")
        else:
            reviewed = _merged(row.reviewed_class, recipe)
            rows.append(replace(row, label=_merged(label, recipe), written_label=label or "", reviewed_class=reviewed))
    _say_joined_labels(rows, recipe)
    return rows


def _say_joined_labels(rows: Sequence[Row], recipe: TargetRecipe) -> None:
    """A pattern such as * also takes in the calls that an earlier one was meant to."""
    for name in recipe.merge:
        joined = Counter(row.written_label for row in rows if row.label == name and row.written_label)
        if set(joined) - {name}:
            say(f"The class '{name}' takes in: {_listed(joined)}.")


def _merged(label: str | None, recipe: TargetRecipe) -> str | None:
    for name, patterns in recipe.merge.items():
        if label and any(fnmatchcase(label.casefold(), pattern.casefold()) for pattern in (name, *patterns)):
            return name
    return label


def resolve_target(recipe: Recipe, rows: Sequence[Row]) -> Target:
    """The target that these rows define."""
    written = Counter(row.label for row in rows if row.label is not None)
    if recipe.target.kind == "value":
        return _value(written)
    sizes = _ignoring_case(written)
    if recipe.target.kind == "multilabel":
        return _multi_label(recipe.target.background, sizes)
    if len(sizes) > 2 and recipe.scope == "clip" and "kind" not in recipe.target.model_fields_set:
        numbers = numbers_among(written)
        if len(numbers) == len(written) and any(value % 1 for value in numbers):
            say("The labels have fractions, so this predicts a value. For classes: --set target.kind=classes")
            return _value(written)
        if len(numbers) == len(written):
            say(f"The labels are taken as {len(sizes)} classes. If they are a scale: --set target.kind=value")
    if len(sizes) < 2:
        raise DataError(f"Training takes at least two classes, but the labels are: {_listed(sizes)}.")
    if len(sizes) == 2:
        return _two_classes(recipe, sizes)
    if recipe.scope == "events":
        cause = f"This recipe finds events of one class, but the labels are: {_listed(sizes)}."
        merge = """--set 'target.merge={orca=["S*", "call"], noise=["*"]}'"""
        raise DataError(f"{cause} To find each of them, use the recipe `events`. To join them: {merge}")
    say(f"The classes are {_listed(sizes)}.")
    return MultiClass(labels=tuple(sorted(sizes)))


def _ignoring_case(written: Counter[str]) -> Counter[str]:
    """Labels that differ only in case are one class, under the most common spelling."""
    spellings = first_spellings(label for label, _ in written.most_common())
    sizes = Counter[str]()
    for label, spelling in spellings.items():
        sizes[spelling] += written[label]
    return sizes


def _value(written: Counter[str]) -> Value:
    numbers = set(numbers_among(written))  # the rows of any other labels are reported as they are loaded
    values = numbers - missing_codes(numbers)
    if len(values) < 2:
        cause = f"This recipe predicts a number, but the labels are: {_listed(written)}."
        raise DataError(f"{cause} For classes, add --set target.kind=classes.")
    return Value(lowest=min(values), highest=max(values))


def _multi_label(background: str, sizes: Counter[str]) -> MultiLabel:
    classes = Counter({label: size for label, size in sizes.items() if label.casefold() != background.casefold()})
    if not classes:
        raise DataError(f"There is nothing to find: every row is background, which is labelled '{background}'.")
    say(f"The classes are {_listed(classes)}. The background is '{background}'.")
    labels = tuple(sorted(classes))
    return MultiLabel(labels=labels, background=background, thresholds=dict.fromkeys(labels, 0.5))


def _two_classes(recipe: Recipe, sizes: Counter[str]) -> TwoClasses:
    is_stated = isinstance(recipe.target.positive, str)
    candidates = recipe.target.positives if is_stated else (*recipe.target.positives, *_USUAL_POSITIVES)
    spellings = {label.casefold(): label for label in sizes}
    found = [spellings[name.casefold()] for name in candidates if name.casefold() in spellings]
    if found:
        positive = found[0]
    elif is_stated or recipe.scope == "events":
        cause = f"No label is '{candidates[0]}': they are {_listed(sizes)}."
        raise DataError(f"{cause} Name the class to detect with --set target.positive=LABEL.")
    else:
        positive = min(sorted(sizes), key=lambda label: sizes[label])
    (negative,) = set(sizes) - {positive}
    if positive.casefold() not in map(str.casefold, recipe.target.positives):  # of 1 and 2, either may be meant
        say(f"Scores will be the probability of '{positive}'. To change that: --set target.positive=LABEL")
    return TwoClasses(labels=(negative, positive))


def _listed(counts: Counter[str]) -> str:
    shown = [f"{label} ({count})" for label, count in counts.most_common(_MOST_LISTED)]
    if len(counts) > len(shown):
        shown.append("...")
    return ", ".join(shown) or "none"


def require_known_labels(target: Target, rows: Sequence[Row]) -> None:
    """Leaving out such rows would hide the very sounds that a bundle mistakes."""
    if isinstance(target, Value):
        return
    known = _class_names(target)
    keys = {name.casefold() for name in known}
    unknown = Counter(row.label for row in rows if row.label and row.label.casefold() not in keys)
    if unknown:
        cause = f"The bundle's classes are {', '.join(known)}, and the data also has: {_listed(unknown)}."
        merge = f"""--set 'target.merge={{"{known[-1]}"=["LABEL", ...], "{known[0]}"=["*"]}}'"""
        raise DataError(f"{cause} Say which class each belongs to: {merge}")


def _class_names(target: Thresholded | MultiClass) -> Sequence[str]:
    return (target.negative, *target.positives) if isinstance(target, Thresholded) else target.labels


def encode_label(target: Target, row: Row) -> Encoded:
    if row.label is None:
        return (math.nan,) * target.outputs
    if isinstance(target, Value):
        return (number(row.label),)
    columns = target.positives if isinstance(target, Thresholded) else target.labels
    known = _class_names(target)
    label = _spelt_as(row.label, known)
    if isinstance(target, Thresholded) and label in columns:
        _require_no_doubt(row)
    if row.reviewed_class is None:
        return tuple(float(name == label) for name in columns)
    if isinstance(target, MultiLabel):
        reviewed = _spelt_as(row.reviewed_class, known)
        return tuple(float(name == label) if name in (label, reviewed) else math.nan for name in columns)
    is_only_other_class = len(known) == 2 and row.reviewed_class in known
    if label.casefold() != row.reviewed_class.casefold() and not is_only_other_class:
        raise ValueError(f"it says only that there is no '{row.reviewed_class}', and not what there is")
    return tuple(float(name == label) for name in columns)


def _require_no_doubt(row: Row) -> None:
    """A scan's own tables keep the class that was flagged, whatever the review made of it."""
    verdict = row.cells.get("verdict", "").casefold()
    if verdict in ("rejected", "unsure"):
        raise ValueError(f"its verdict is '{verdict}'. For a review's labels, name the folder `review` in the scan's")


def _spelt_as(label: str, known: Sequence[str]) -> str:
    for name in known:
        if name.casefold() == label.casefold():
            return name
    raise ValueError(f"the label '{label}' is not one of {', '.join(known)}")


def class_members(targets: Floats, target: Target) -> dict[str, NDArray[np.bool_]]:
    """For each class, which of the encoded labels (clips, outputs) are of it. A negative class comes first."""
    if isinstance(target, Value):
        return {}
    present = targets == 1
    if isinstance(target, MultiClass):
        return dict(zip(target.labels, present.T, strict=True))
    negative = (targets == 0).any(axis=1) & ~present.any(axis=1)
    return {target.negative: negative, **dict(zip(target.positives, present.T, strict=True))}
