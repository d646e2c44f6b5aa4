"""A folder for each class."""

from collections.abc import Iterable
from pathlib import Path

from earbone.audio.folders import AUDIO_SUFFIXES, CLUTTER_SUFFIXES, closed_message, is_hidden, walk
from earbone_trainer.corpus.rows import Listing, Row
from earbone_trainer.corpus.table import SPLIT_NAMES


def files_under(folder: Path, problems: list[str]) -> list[Path]:
    files, closed = walk([folder])
    problems += [f"{place}: {closed_message(error)}" for place, error in closed.items()]
    return sorted(files)


def files_matching(folder: Path, pattern: str) -> list[Path]:
    return [path for path in sorted(folder.glob(pattern)) if not path.is_dir() and not is_hidden([path.name])]


def only_audio(files: Iterable[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]


def read_class_folders(folder: Path, files: Iterable[Path]) -> Listing:
    """`[split/]label/[group/]file`, or `label/split/`. A file of an unknown type is tried, so that none is lost."""
    listing = Listing()
    for path in files:
        if path.suffix.lower() in CLUTTER_SUFFIXES:
            continue
        place = path.relative_to(folder)
        parents = list(place.parts[:-1])
        split = None
        if named := [name for name in parents[:2] if name.casefold() in SPLIT_NAMES]:
            parents.remove(named[0])
            split = SPLIT_NAMES[named[0].casefold()]
        if parents or split == "test":
            label, group, *_ = *parents, None, None
            listing.rows.append(Row(str(place), path, label, split, group))
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            listing.problems.append(f"{place}: it is in no class's folder.")
    return listing
