"""Lists and opens the recordings of a folder, a glob or an fsspec URL."""

import glob
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, BinaryIO

from earbone.audio.names import AUDIO_SUFFIXES, is_hidden
from earbone.errors import EarboneError

_READ_AHEAD_BYTES = 2**23
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


@dataclass(frozen=True)
class Recording:
    path: str
    """Absolute, or a URL."""
    size: int
    stamp: str
    """Changes when the file does."""


def is_url(source: str) -> bool:
    return bool(re.match(r"[a-z0-9]{2,}://", source))


def list_recordings(source: str) -> list[Recording]:
    found = sorted(_remote(source) if is_url(source) else _local(source), key=lambda recording: recording.path)
    if not found:
        raise EarboneError("no_recordings", f"There are no audio files in {source}. Check the path.")
    return found


def _wanted(path: PurePath, source: str) -> bool:
    """Folders that are hidden count only below the source."""
    fixed = itertools.takewhile(lambda part: not glob.has_magic(part), PurePath(source).parts)
    return path.suffix.lower() in AUDIO_SUFFIXES and not is_hidden([*path.parts[len(list(fixed)) :], path.name])


def _local(source: str) -> Iterator[Recording]:
    places = [source] if Path(source).exists() else sorted(glob.glob(source, recursive=True))  # noqa: PTH207
    walked: set[Path] = set()
    files = [file for place in places for file in _files_in(Path(place), walked) if _wanted(file, source)]
    files.sort(key=lambda file: -len(file.parts))  # of several ways to a file, the shortest is kept
    real = cache(Path.resolve)
    for path in {(real(file.parent), file.name): file for file in files}.values():
        state = path.stat() if path.exists() else path.lstat()  # a broken link is listed, and then fails
        yield Recording(str(path), state.st_size, f"{state.st_size} {state.st_mtime_ns}")


def _files_in(place: Path, walked: set[Path]) -> Iterator[Path]:
    """Links are followed, but no folder twice. One that cannot be listed is an error, and not an empty folder."""
    if not place.is_dir():
        yield place
    elif place.resolve() not in walked:
        walked.add(place.resolve())
        for entry in sorted(place.iterdir()):
            if not is_hidden([entry.name]) and entry.name not in _SYSTEM_FOLDERS:
                yield from _files_in(entry, walked)


def _file_system(url: str) -> tuple[Any, str]:
    try:
        import fsspec

        return fsspec.core.url_to_fs(url, use_listings_cache=False)  # type: ignore[no-any-return]
    except (ImportError, ValueError) as error:
        raise EarboneError("missing_extra", f"Cannot reach {url}: {error}. For S3: pip install '.[s3]'") from error


def _remote(url: str) -> Iterator[Recording]:
    system, root = _file_system(url)
    try:
        entries = (system.glob if glob.has_magic(root) else system.find)(root, detail=True)
    except Exception as error:  # each store's client has errors of its own
        raise EarboneError("unreadable_source", f"Cannot list {url}: {error}") from error
    for path, entry in entries.items():
        if entry["type"] == "file" and _wanted(PurePosixPath(path), root):
            marks = [entry.get(key) for key in ("size", "ETag", "etag", "LastModified", "mtime")]
            yield Recording(system.unstrip_protocol(path), entry["size"], " ".join(map(str, marks)))


@contextmanager
def opened(path: str) -> Iterator[str | BinaryIO]:
    """What the decoder takes."""
    if not is_url(path):
        yield path
        return
    system, name = _file_system(path)
    with system.open(name, "rb", block_size=_READ_AHEAD_BYTES) as file:
        yield file
