"""A recording's audio, whole or in part."""

import math
from collections.abc import Iterator

from earbone.audio.blocks import Block, blocks_between
from earbone.audio.decode import decode
from earbone.errors import AudioError
from earbone.result import Notice
from earbone_service.archive.playlists import is_playlist, playlist_audio
from earbone_service.archive.stores import LONG_READS, opened


def audio_of(path: str, start_s: float = 0, end_s: float = math.inf) -> Iterator[Block | Notice]:
    is_whole = (start_s, end_s) == (0, math.inf)
    try:
        if is_playlist(path):
            yield from playlist_audio(path, start_s, end_s)
            return
        with opened(path, LONG_READS if is_whole else LONG_READS // 8) as file:
            blocks = decode(file, skip_s=start_s)
            yield from blocks if is_whole else blocks_between(blocks, start_s, end_s)
    except OSError as error:
        cause = f"Cannot read {path}: {error.strerror or error}."
        raise AudioError("unreadable_file", f"{cause} Check its path, its permissions and the disk.") from error


def audio_running_on(path: str, following: str | None, start_s: float, end_s: float) -> Iterator[Block | Notice]:
    """What lies past the file's end comes from the one that follows it."""
    left_s = end_s - start_s
    for block in audio_of(path, start_s, end_s):
        if isinstance(block, Block):
            left_s -= block.duration_s
        yield block
    if following and left_s > 1e-3:
        yield from audio_of(following, 0, left_s)
