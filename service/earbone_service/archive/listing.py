"""Lists the recordings of a source."""

import glob
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePath, PurePosixPath

from earbone.audio.folders import AUDIO_SUFFIXES, closed_message, walk
from earbone.audio.identity import local_stamp
from earbone.errors import EarboneError
from earbone.parallel import ordered_map
from earbone.result import Notice
from earbone_service.archive.kinds import RECORDERS_OWN, converted, with_suffixes
from earbone_service.archive.playlists import PLAYLIST_SUFFIX, REQUESTS_AT_ONCE, is_playlist, listed_segments
from earbone_service.archive.stores import file_system, is_url

_OWN_FOLDER_MARK = "review.sqlite"  # the audio beside it is a review's excerpts
_SCANNED_SUFFIXES = {*AUDIO_SUFFIXES, *RECORDERS_OWN, PLAYLIST_SUFFIX}


@dataclass(frozen=True)
class Recording:
    path: str
    """Absolute, or a URL."""
    size: int
    stamp: str
    """Its size, and then what changes when the file does."""
    refusal: Notice | None = None
    """Why it is not worth opening."""


def list_recordings(source: str) -> list[Recording]:
    listed = _remote(source) if is_url(source) else _local(source, _SCANNED_SUFFIXES)
    found = sorted(listed, key=lambda recording: recording.path)
    found = _with_unreadable_formats(_with_playlists(found))
    if not found:
        raise _nothing_in(source)
    return found


def audio_files_in(folder: str) -> list[str]:
    """Each as it is, with no playlist in the place of its segments."""
    found = sorted(recording.path for recording in _local(folder, AUDIO_SUFFIXES))
    if not found:
        raise _nothing_in(folder)
    return [path for path in found if not Path(path).is_fifo()]


def _nothing_in(source: str) -> EarboneError:
    return EarboneError("no_recordings", f"There are no audio files in {source}. Check the path.")


def root_of(source: str) -> str:
    """The folder that a glob starts in, or the source itself."""
    magic = next((place for place, letter in enumerate(source) if glob.has_magic(letter)), None)
    if magic is None or (not is_url(source) and Path(source).exists()):
        return source
    return source[: max(source.rfind(separator, 0, magic) for separator in "/\\")]


def _local(source: str, suffixes: Collection[str]) -> Iterator[Recording]:
    places = [source] if Path(source).exists() else sorted(glob.glob(source, recursive=True))  # noqa: PTH207
    found, closed = walk(map(Path, places))
    files = with_suffixes(found, suffixes, source)
    if Path(source) in closed:
        raise closed[Path(source)]
    for folder, error in closed.items():
        yield _refused(folder, closed_message(error))

    files.sort(key=lambda file: -len(file.parts))  # of several ways to a file, the shortest is kept
    real = cache(Path.resolve)
    is_own = cache(lambda folder: folder.name == "audio" and folder.with_name(_OWN_FOLDER_MARK).exists())
    for path in {(real(file.parent), file.name): file for file in files if not is_own(file.parent)}.values():
        if path.is_file():
            stamp = local_stamp(path)
            yield Recording(str(path), size_in(stamp), stamp)
        else:
            kind = "a pipe or a device" if path.exists() else "a link to a file that is not there"
            yield _refused(path, f"It is {kind}, and not a recording.")


def size_in(stamp: str) -> int:
    return int(stamp.partition(" ")[0])


def _refused(path: Path, message: str) -> Recording:
    return Recording(str(path), 0, "0", Notice(code="unreadable_file", message=message))


def _remote(url: str) -> Iterator[Recording]:
    system, root = file_system(url)
    try:
        entries = (system.glob if glob.has_magic(root) else system.find)(root, detail=True)
        if glob.has_magic(root) and "**" not in root.rpartition("/")[2]:
            for folder in [path for path, entry in entries.items() if entry["type"] == "directory"]:
                entries |= system.find(folder, detail=True)
    except Exception as error:  # each store's client has errors of its own
        lacks_credentials = "credentials" in str(error).casefold()
        remedy = " Set the AWS credentials, or for a public bucket FSSPEC_S3_ANON=true." if lacks_credentials else ""
        raise EarboneError("unreadable_source", f"Cannot list {url}: {error}.{remedy}") from error
    files = {path: entry for path, entry in entries.items() if entry["type"] == "file"}
    wanted = set(with_suffixes(map(PurePosixPath, files), _SCANNED_SUFFIXES, root))
    for path, entry in files.items():
        if PurePosixPath(path) in wanted:
            marks = [entry.get(key) for key in ("size", "ETag", "etag", "LastModified", "mtime")]
            yield Recording(system.unstrip_protocol(path), entry["size"], " ".join(map(str, marks)))


def _with_playlists(found: list[Recording]) -> list[Recording]:
    """A playlist takes the place of its segments. Of two that share any, the longer does."""
    files = {recording.path: recording for recording in found if not is_playlist(recording.path)}
    playlists = [recording for recording in found if is_playlist(recording.path) and not recording.refusal]
    listed = ordered_map(lambda playlist: listed_segments(playlist.path), playlists, REQUESTS_AT_ONCE)
    taken: set[str] = set()
    for playlist, paths in sorted(zip(playlists, listed, strict=True), key=lambda pair: -len(pair[1])):
        if paths and taken.isdisjoint(paths):
            taken.update(paths)
            parts = [playlist, *(files.pop(path) for path in paths if path in files)]
            size = sum(part.size for part in parts)
            marks = zlib.crc32(" ".join(part.stamp for part in parts).encode())
            files[playlist.path] = Recording(playlist.path, size, f"{size} {marks}")
    return sorted(files.values(), key=lambda recording: recording.path)


def _with_unreadable_formats(found: list[Recording]) -> list[Recording]:
    """A recorder's own file is refused by name, unless it has been converted."""
    paths = [PurePath(recording.path) for recording in found]
    done = converted(paths)
    kept = []
    for recording, path in zip(found, paths, strict=True):
        whose = RECORDERS_OWN.get(path.suffix.lower())
        if not whose:
            kept.append(recording)
        elif path not in done:
            message = f"We cannot read {whose} {path.suffix} format. Convert it to WAV or FLAC."
            kept.append(replace(recording, refusal=Notice(code="unsupported_format", message=message)))
    return kept
