"""Tells recordings apart without reading the whole of them."""

import hashlib
import io
from pathlib import Path
from typing import BinaryIO

_PLACES = 3
_BYTES_OF_A_PLACE = 2**14


def sampled_digest(file: BinaryIO) -> str:
    """64 bits, of its size and of its start, middle and end."""
    size = file.seek(0, io.SEEK_END)
    digest = hashlib.sha256(size.to_bytes(8))
    for place in range(_PLACES):
        file.seek(max(0, size - _BYTES_OF_A_PLACE) * place // (_PLACES - 1))
        digest.update(file.read(_BYTES_OF_A_PLACE))
    return digest.hexdigest()[:16]


def local_stamp(path: Path) -> str:
    """Its size, and then what changes when the file does. A broken link has one too."""
    state = path.stat() if path.exists() else path.lstat()
    return f"{state.st_size} {state.st_mtime_ns}"
