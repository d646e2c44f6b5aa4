"""Which files in a folder are taken for recordings. How one is read never depends on its name."""

import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au", ".sph", ".wv"),
    *(".mp3", ".aac", ".m4a", ".mp4", ".ogg", ".oga", ".opus", ".webm", ".mka", ".ts", ".amr", ".wma"),
    *(".3gp", ".3ga", ".weba", ".snd"),
}
CLUTTER_SUFFIXES = {
    *(".txt", ".csv", ".tsv", ".md", ".json", ".xml", ".html", ".pdf", ".docx", ".xls", ".xlsx", ".textgrid"),
    *(".png", ".jpg", ".jpeg", ".db", ".sqlite", ".sqlite-wal", ".sqlite-shm", ".ini", ".toml", ".log", ".md5"),
}
"""Of what lies among recordings and is none."""
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


class Walk(NamedTuple):
    files: list[Path]
    closed: dict[Path, OSError]
    """The folders that could not be looked into."""


def is_hidden(parts: Iterable[str]) -> bool:
    """Among hidden files are the `._` twins that macOS leaves."""
    return any(part.startswith((".", "__MACOSX")) for part in parts)


def walk(places: Iterable[Path]) -> Walk:
    """All that is not hidden in or under them. Links are followed, but last, and into no folder twice."""
    found = Walk([], {})
    walked = set()
    waiting = deque(places)
    while waiting:
        place = waiting.popleft()
        try:
            if not place.is_dir():
                found.files.append(place)
            elif place.resolve() not in walked:
                walked.add(place.resolve())
                entries = _visible_entries(place)
                waiting.extendleft(place / entry.name for entry in reversed(entries) if not entry.is_symlink())
                waiting.extend(place / entry.name for entry in entries if entry.is_symlink())
        except OSError as error:
            found.closed[place] = error
    return found


def closed_message(error: OSError) -> str:
    return f"Cannot look into it: {error.strerror}. Check its permissions and the disk."


def _visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    return [entry for entry in entries if not is_hidden([entry.name]) and entry.name not in _SYSTEM_FOLDERS]
