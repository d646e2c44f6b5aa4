"""Splits and folds that keep each group on one side."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from earbone.target import Classes, Target
from earbone_trainer.corpus.clips import Clip, targets_of
from earbone_trainer.errors import DataError

_DEVEL_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    fit: list[Clip]
    held_out: list[Clip]


def conflicts(clips: Sequence[Clip]) -> list[str]:
    """Rows that contradict each other, or that would leak from one split into another."""
    problems = []
    if any(clip.row.split for clip in clips):
        problems += [f"{c.row.place}: it has no split, and other rows do." for c in clips if not c.row.split]
    first_of_audio: dict[str, Clip] = {}
    first_of_group: dict[str, Clip] = {}
    leaking = set()
    for clip in clips:
        twin, peer = first_of_audio.setdefault(clip.digest, clip), first_of_group.setdefault(clip.group, clip)
        row = clip.row
        if twin.target != clip.target and not math.isnan(twin.target + clip.target):
            problems.append(f"{row.place}: the same audio as {twin.row.place}, with another label.")
        elif row.split and twin.row.split and twin.row.split != row.split:
            problems.append(f"{row.place}: the same audio as {twin.row.place}, in another split.")
        elif row.group and row.split and peer.row.split not in (None, row.split) and row.group not in leaking:
            leaking.add(row.group)
            both = f"{row.split} here and in {peer.row.split} at {peer.row.place}"
            problems.append(f"{row.place}: group '{row.group}' is in {both}. Keep each group in one split.")
    return problems


def join_twin_groups(clips: Sequence[Clip]) -> list[Clip]:
    """Groups that share a clip become one, so that no fold is tested on audio that it was fitted on."""
    leader = {clip.group: clip.group for clip in clips}

    def root(group: str) -> str:
        while leader[group] != group:
            group = leader[group]
        return group

    first_group: dict[str, str] = {}
    for clip in clips:
        leader[root(clip.group)] = root(first_group.setdefault(clip.digest, clip.group))
    return [replace(clip, group=root(clip.group)) for clip in clips]


def make_folds(clips: Sequence[Clip], target: Target, count: int, seed: int) -> list[Fold]:
    """Up to `count` folds of whole groups, with the classes spread as evenly as the groups allow."""
    groups, targets = [clip.group for clip in clips], targets_of(clips)
    _require_groups(clips, target)
    count = min(count, len(set(groups)))
    splitter = GroupKFold(count, shuffle=True, random_state=seed)
    if isinstance(target, Classes) and count < len(set(groups)) and count <= np.bincount(targets.astype(int)).max():
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about small classes
        parts = list(splitter.split(targets, targets, groups))
    folds = [Fold([clips[i] for i in fit], [clips[i] for i in held]) for fit, held in parts if len(held)]
    for fold in folds:
        require_every_class(fold.fit, target, "one of the folds")
    return folds


def named_folds(clips: Sequence[Clip], target: Target, patterns: Sequence[Sequence[str]]) -> list[Fold]:
    """A group is held out by the first fold that names it. One that none names is always fitted on."""

    def fold_of(group: str) -> int | None:
        named = (any(fnmatchcase(group, pattern.casefold()) for pattern in fold) for fold in patterns)
        return next((number for number, is_named in enumerate(named) if is_named), None)

    numbers, folds = {group: fold_of(group) for group in {clip.group for clip in clips}}, []
    for number in range(len(patterns)):
        fold = Fold([c for c in clips if numbers[c.group] != number], [c for c in clips if numbers[c.group] == number])
        require_every_class(fold.held_out, target, f"fold {number + 1} of tuning.fold_groups")
        require_every_class(fold.fit, target, f"the groups outside fold {number + 1} of tuning.fold_groups")
        folds.append(fold)
    return folds


def _require_groups(clips: Sequence[Clip], target: Target) -> None:
    if isinstance(target, Classes):
        groups = {f"'{name}'": {c.group for c in clips if c.target == i} for i, name in enumerate(target.labels)}
    else:
        groups = {"clips": {clip.group for clip in clips}}
    if scarce := [name for name, members in groups.items() if len(members) < 2]:
        cause = f"There are too few groups of {', '.join(scarce[:12])} to fit on some and hold others out."
        remedy = "Add speakers, sites or recordings. If the labels are a scale, add --set target.kind=value."
        raise DataError(f"{cause} {remedy}")


def require_every_class(clips: Sequence[Clip], target: Target, where: str) -> None:
    if not clips:
        raise DataError(f"There are no labelled rows in {where}.")
    if isinstance(target, Classes):
        present = {clip.target for clip in clips}
        if absent := [label for index, label in enumerate(target.labels) if index not in present]:
            raise DataError(f"There is no '{absent[0]}' clip in {where}. Add some, from more groups.")


def by_split(clips: Sequence[Clip], target: Target, seed: int) -> dict[str, list[Clip]]:
    """The stated splits. With no devel rows, about a fifth of the training groups become those."""
    splits: dict[str, list[Clip]] = {"train": [], "devel": [], "test": []}
    for clip in clips:
        splits[clip.row.split or "train"].append(clip)
    splits["train"] = join_twin_groups(splits["train"])
    require_every_class(splits["train"], target, "the train split")
    if not splits["devel"]:
        folds = make_folds(splits["train"], target, _DEVEL_FOLDS, seed)
        classes = isinstance(target, Classes)
        chosen = max(folds, key=lambda fold: classes and len({clip.target for clip in fold.held_out}))
        splits["train"], splits["devel"] = chosen.fit, chosen.held_out
    return splits
