"""Which files of a source are recordings, as far as their names tell. None that may be one is left out in silence."""

import glob
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import TypeVar

from earbone.audio.folders import AUDIO_SUFFIXES, CLUTTER_SUFFIXES, is_hidden
from earbone.progress import say
from earbone_service.formats.names import printable

AnyPath = TypeVar("AnyPath", bound=PurePath)

RECORDERS_OWN = {
    ".sud": "SoundTrap's",
    ".x3": "SoundTrap's",
    ".dtg": "a DTAG's",
    ".wac": "Wildlife Acoustics'",
    ".w4v": "Wildlife Acoustics'",
    ".dsg": "Loggerhead's",
    ".mseed": "a seismometer's",
    ".raw": "a headerless",
    ".pcm": "a headerless",
}
_MOST_SUFFIXES_SAID = 6
_DATE = re.compile(r"\d{8}|\d{4}([-_.])\d\d\1\d\d")


def with_suffixes(paths: Iterable[AnyPath], suffixes: Collection[str], source: str) -> list[AnyPath]:
    """And with the suffix that the source itself ends in. Folders that are hidden count only below the source."""
    fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), PurePath(source).parts))
    named = PurePath(source).suffix.lower()
    wanted = []
    passed = Counter[str]()
    for path in paths:
        suffix = path.suffix.lower()
        if is_hidden([*path.parts[len(fixed) :], path.name]):
            continue
        if suffix in suffixes or (suffix and suffix == named):
            wanted.append(path)
        elif suffix not in CLUTTER_SUFFIXES:
            passed[suffix or "no suffix"] += 1
    if passed:
        kinds = ", ".join(f"{suffix} ({count})" for suffix, count in passed.most_common(_MOST_SUFFIXES_SAID))
        remedy = "To score any, convert them, or choose them by a pattern such as *.mov."
        say(printable(f"Passing over {passed.total()} files that are not named as audio: {kinds}. {remedy}"))
    return wanted


def converted(paths: Collection[PurePath]) -> set[PurePath]:
    """A recorder's own files that have audio of their name. Elsewhere than beside it, that name must tell it apart."""
    own = [path for path in paths if path.suffix.lower() in RECORDERS_OWN]
    if not own:
        return set()
    audio = {path.with_suffix("") for path in paths if path.suffix.lower() in AUDIO_SUFFIXES}
    spare = Counter(path.name for path in audio)
    spare.subtract(path.stem for path in own)
    return {
        path for path in own if path.with_suffix("") in audio or (_DATE.search(path.stem) and spare[path.stem] >= 0)
    }
