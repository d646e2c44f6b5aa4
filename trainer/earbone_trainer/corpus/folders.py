"""A folder for each class."""

from pathlib import Path

from earbone.audio.names import AUDIO_SUFFIXES, is_hidden
from earbone_trainer.corpus.rows import Listing, Row
from earbone_trainer.corpus.table import SPLIT_NAMES

_CLUTTER = {".txt", ".csv", ".tsv", ".md", ".json", ".xml", ".pdf", ".png", ".jpg", ".db", ".ini"}


def visible_files(folder: Path, pattern: str = "**/*") -> list[Path]:
    return [
        path
        for path in sorted(folder.glob(pattern))
        if not path.is_dir() and not is_hidden(path.relative_to(folder).parts)
    ]


def audio_files(folder: Path, pattern: str = "**/*") -> list[Path]:
    return [path for path in visible_files(folder, pattern) if path.suffix.lower() in AUDIO_SUFFIXES]


def read_class_folders(folder: Path) -> Listing:
    """`[split/]label/[group/]file`. A file of an unknown type is tried as audio, so that none is lost."""
    listing = Listing()
    for path in visible_files(folder):
        if path.suffix.lower() in _CLUTTER:
            continue
        place = path.relative_to(folder)
        parents = list(place.parts[:-1])
        split = SPLIT_NAMES[parents.pop(0).casefold()] if parents and parents[0].casefold() in SPLIT_NAMES else None
        if parents or split == "test":
            label, group, *_ = *parents, None, None
            listing.rows.append(Row(str(place), path, label, split, group))
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            listing.problems.append(f"{place}: it is in no class's folder.")
    return listing
