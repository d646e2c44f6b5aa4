"""Splits and folds that keep each group on one side."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from earbone.errors import DataError
from earbone.progress import say
from earbone.target import Target
from earbone_trainer.corpus.clips import Clip, by_class, targets_of
from earbone_trainer.corpus.labels import class_members
from earbone_trainer.corpus.rows import SPLITS

_IF_A_SCALE = "If the labels are a scale, add --set target.kind=value."
_DEVEL_FOLDS = 5
_WANTED_STRETCHES = 30
_STRETCH_RANGE_S = (10, 600)


@dataclass(frozen=True)
class Fold:
    fit: list[Clip]
    held_out: list[Clip]


@dataclass(frozen=True)
class Splits:
    train: list[Clip]
    devel: list[Clip]
    test: list[Clip]
    is_stated: bool
    """Whether the corpus chose the devel rows."""


def conflicts(clips: Sequence[Clip]) -> list[str]:
    """Rows that contradict each other, or that would leak from one split into another."""
    problems = []
    if any(clip.row.split for clip in clips):
        problems += [f"{clip.row.place}: it has no split, and other rows do." for clip in clips if not clip.row.split]
    first_of_audio: dict[str, Clip] = {}
    first_of_group: dict[str, Clip] = {}
    leaking_groups = set()
    for clip in clips:
        row = clip.row
        twin = first_of_audio.setdefault(clip.digest, clip)
        peer = first_of_group.setdefault(clip.group, clip)
        if _contradict(clip, twin):
            problems.append(f"{row.place}: the same audio as {twin.row.place}, with another label.")
        elif _in_different_splits(clip, twin):
            problems.append(f"{row.place}: the same audio as {twin.row.place}, in another split.")
        elif _in_different_splits(clip, peer) and clip.group not in leaking_groups:
            leaking_groups.add(clip.group)
            group = f"group '{row.group}'" if row.group else f"{row.path.name}, which is a group unless one is stated,"
            both = f"{row.split} here and in {peer.row.split} at {peer.row.place}"
            problems.append(f"{row.place}: {group} is in {both}. Keep each group in one split.")
    return problems + list(_overlaps_across_splits(clips))


def _overlaps_across_splits(clips: Sequence[Clip]) -> Iterator[str]:
    """Between groups. The same group, or the very same audio, is reported already."""
    furthest: dict[tuple[str, str | None], Clip] = {}
    for clip in sorted(clips, key=lambda clip: clip.first_frame):
        recording = clip.audio.content_digest
        for split in SPLITS:
            other = furthest.get((recording, split))
            if other is None or other.group == clip.group or other.digest == clip.digest:
                continue
            if _in_different_splits(clip, other) and clip.first_frame < other.end_frame:
                yield f"{clip.row.place}: its span overlaps that of {other.row.place}, in another split."
        key = recording, clip.row.split
        furthest[key] = max(furthest.get(key, clip), clip, key=lambda clip: clip.end_frame)


def _contradict(one: Clip, other: Clip) -> bool:
    """What either leaves unknown is NaN, which is not more than 0."""
    return any(abs(mine - theirs) > 0 for mine, theirs in zip(one.target, other.target, strict=True))


def _in_different_splits(one: Clip, other: Clip) -> bool:
    return bool(one.row.split and other.row.split and one.row.split != other.row.split)


def join_twin_groups(clips: Sequence[Clip]) -> list[Clip]:
    """Groups that share a clip become one, so that no fold is tested on audio that it was fitted on."""
    groups = DisjointSet(clip.group for clip in clips)
    first_group: dict[str, str] = {}
    for clip in clips:
        groups.merge(first_group.setdefault(clip.digest, clip.group), clip.group)
    return [replace(clip, group=groups[clip.group]) for clip in clips]


def with_enough_groups(clips: Sequence[Clip], target: Target) -> list[Clip]:
    """A few long recordings are too few to fold, so then each stretch of one is a group. Stated groups stay."""
    fewest = min(len({clip.group for clip in members}) for members in by_class(clips, target).values())
    if fewest >= _DEVEL_FOLDS or any(clip.row.group for clip in clips):
        return list(clips)
    total_s = sum({clip.group: clip.audio.duration_s for clip in clips}.values())
    stretch_s = int(np.clip(total_s / _WANTED_STRETCHES, *_STRETCH_RANGE_S))
    say(
        f"Some classes are in fewer than {_DEVEL_FOLDS} recordings, so stretches of {stretch_s} s are held out, and"
        " not whole recordings. The figures may be higher than on new recordings."
    )

    def stretch_of(clip: Clip) -> int:
        return clip.first_frame // (stretch_s * clip.sample_rate)

    return [replace(clip, group=f"{clip.group} {stretch_of(clip)}") for clip in clips]


def make_folds(clips: Sequence[Clip], target: Target, count: int, seed: int) -> list[Fold]:
    """Up to `count` folds of whole groups, with the classes spread as evenly as the groups allow."""
    _require_groups(clips, target)
    groups = [clip.group for clip in clips]
    count = min(count, len(set(groups)))
    splitter = GroupKFold(count, shuffle=True, random_state=seed)
    strata = None
    if members := class_members(targets_of(clips), target):
        strata = np.argmax(list(members.values()), axis=0)
        if count < len(set(groups)) and count <= np.bincount(strata).max():
            splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about small classes
        parts = list(splitter.split(groups, strata, groups))
    folds = [Fold([clips[i] for i in fit], [clips[i] for i in held_out]) for fit, held_out in parts if len(held_out)]
    for fold in folds:
        require_every_class(fold.fit, target, "one of the folds")
    return folds


def named_folds(clips: Sequence[Clip], target: Target, patterns: Sequence[Sequence[str]]) -> list[Fold]:
    """A group is held out by the first fold that names it. One that none names is always fitted on."""

    def fold_of(group: str) -> int | None:
        for number, of_fold in enumerate(patterns, start=1):
            if any(fnmatchcase(group.casefold(), pattern.casefold()) for pattern in of_fold):
                return number
        return None

    numbers = {group: fold_of(group) for group in {clip.group for clip in clips}}
    folds = []
    for number in range(1, len(patterns) + 1):
        fit = [clip for clip in clips if numbers[clip.group] != number]
        held_out = [clip for clip in clips if numbers[clip.group] == number]
        require_every_class(held_out, target, f"fold {number} of tuning.fold_groups")
        require_every_class(fit, target, f"the groups outside fold {number} of tuning.fold_groups")
        folds.append(Fold(fit, held_out))
    return folds


def _require_groups(clips: Sequence[Clip], target: Target) -> None:
    classes = {f"'{label}'": members for label, members in by_class(clips, target).items()} or {"clips": list(clips)}
    scarce = [name for name, members in classes.items() if len({clip.group for clip in members}) < 2]
    if scarce:
        cause = f"There are too few groups of {', '.join(scarce[:12])} to fit on some and hold others out."
        remedy = "Add speakers, sites or recordings, or join rare labels to another with --set target.merge."
        raise DataError(f"{cause} {remedy} {_IF_A_SCALE}")


def require_every_class(clips: Sequence[Clip], target: Target, where: str) -> None:
    if not clips:
        raise DataError(f"There are no labelled rows in {where}.")
    for label, members in by_class(clips, target).items():
        if not members:
            raise DataError(f"There is no '{label}' clip in {where}. Add some, from more groups. {_IF_A_SCALE}")


def by_split(clips: Sequence[Clip], target: Target, seed: int) -> Splits:
    """The stated splits. With no devel rows, about a fifth of the training groups become those."""
    train = join_twin_groups([clip for clip in clips if clip.row.is_training])
    devel = [clip for clip in clips if clip.row.split == "devel"]
    test = [clip for clip in clips if clip.row.split == "test"]
    require_every_class(train, target, "the train split")
    if devel:
        return Splits(train, devel, test, is_stated=True)

    def classes_held_out(fold: Fold) -> int:
        return sum(bool(members) for members in by_class(fold.held_out, target).values())

    chosen = max(make_folds(train, target, _DEVEL_FOLDS, seed), key=classes_held_out)
    return Splits(chosen.fit, chosen.held_out, test, is_stated=False)
