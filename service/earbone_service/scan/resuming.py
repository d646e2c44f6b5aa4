"""Carries a scan's stored scores over to its archive as that now lies."""

from collections.abc import Sequence

from earbone.errors import EarboneError
from earbone.parallel import ordered_map
from earbone.progress import say
from earbone.scans.database import ScanDatabase, StoredFile
from earbone_service.archive.headers import Header
from earbone_service.archive.listing import Recording, root_of, size_in
from earbone_service.archive.playlists import REQUESTS_AT_ONCE
from earbone_service.scan.worker import header_of
from earbone_service.storage.reviews import Reviews

_FEWEST_REMOUNTED = 2


def follow_archive(scan: ScanDatabase, source: str, recordings: Sequence[Recording], reviews: Reviews) -> None:
    """If it was moved, or if every file's time changed at once, files that are still the same keep their scores."""
    earlier = scan.settings.get("source", source)
    old_root, new_root = root_of(earlier), root_of(source)
    stored = scan.files()
    new_paths = {file.path: new_root + file.path.removeprefix(old_root) for file in stored}
    listed = {recording.path: recording for recording in recordings}
    scored = [file for file in stored if file.audio]
    pairs = [(file, listed[new_paths[file.path]]) for file in scored if new_paths[file.path] in listed]
    if earlier == source and (len(pairs) < _FEWEST_REMOUNTED or any(file.stamp == now.stamp for file, now in pairs)):
        return

    verdicts = ordered_map(lambda pair: _is_same(*pair), pairs, REQUESTS_AT_ONCE)
    same = [recording for (_, recording), is_same in zip(pairs, verdicts, strict=True) if is_same]
    if earlier != source:
        is_same_choice = source.removeprefix(new_root) == earlier.removeprefix(old_root)
        if scored and not (is_same_choice and len(same) > len(pairs) / 2):
            cause = f"This result was made from {earlier}, and cannot be mixed with other recordings from {source}."
            raise EarboneError("mixed_scan", f"{cause} Use that source again, or another --out.")
        say(f"The archive has moved from {earlier}. {len(same)} files keep their scores.")
        reviews.move(new_paths)
        scan.move(new_paths)
    for recording in same:
        scan.put_stamp(recording.path, recording.stamp)


def _is_same(file: StoredFile, recording: Recording) -> bool:
    if size_in(file.stamp) != recording.size:
        return False
    if file.header is None:  # format 1 has no digests
        return file.stamp == recording.stamp
    header = header_of(recording.path)
    return header is not None and header.digest == Header.model_validate_json(file.header).digest
