"""Keeps decoded audio, embeddings and fitted stages by content, so that no work is done twice.

An entry is the file `CODE/KE/KEY.CHECKSUM`. `CODE` is a digest of Earbone's source, so no entry outlives the code that
computed it. The checksum shows an entry that was damaged, which is then computed again.
"""

import hashlib
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

import earbone
from earbone.arrays import read_array
from earbone.errors import EarboneError
from earbone.parts import Part

Fitted = TypeVar("Fitted", bound=Part)

_DOCUMENT = "part.json"
_KEY_DIGITS = 32


def digest(*things: object) -> str:
    """A fingerprint of plain values and parts."""

    def plain(part: Any) -> Any:
        return [type(part).__name__, part.model_dump(mode="json", context={})]

    return hashlib.sha256(json.dumps(things, default=plain, sort_keys=True).encode()).hexdigest()[:_KEY_DIGITS]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    """Of their names and their content, wherever they lie."""
    return digest([(path.name, file_digest(path)) for path in sorted(paths) if path.is_file()])


@cache
def _code_digest() -> str:
    packages = [Path(earbone.__file__).parent, Path(__file__).parent]
    return digest([files_digest(package.rglob("*.py")) for package in packages])[:12]


def _checksum(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"


class Cache:
    """Safe to share between threads and between processes."""

    def __init__(self, folder: Path, limit_bytes: float) -> None:
        self._folder = folder / f"earbone-{_code_digest()}"
        self._limit_bytes = limit_bytes
        self._checked: dict[str, Path] = {}

    def file(self, key: str, write: Callable[[BinaryIO], object]) -> Path:
        """The entry's path. It is written first if it is not there, and appears whole or not at all."""
        if key not in self._checked:
            self._checked[key] = self._find(key) or self._write(key, write)
        return self._checked[key]

    def array(self, key: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        path = self.file(key, lambda file: np.save(file, compute()))
        return read_array(path)

    def part(self, key: str, kind: type[Fitted], fit: Callable[[], Fitted]) -> Fitted:
        def write(file: BinaryIO) -> None:
            files: dict[str, bytes] = {}
            document = fit().model_dump_json(context=files)
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in {_DOCUMENT: document.encode(), **files}.items():
                    archive.writestr(name, content)

        with zipfile.ZipFile(self.file(key, write)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        return kind.model_validate(json.loads(files[_DOCUMENT]), context=files)

    def prune(self) -> None:
        """Drop the entries longest unused, down to the limit. Those of other code are never used, and so go first."""
        self._checked.clear()
        entries = []
        for path in self._folder.parent.glob(f"earbone-*/??/{'[0-9a-f]' * _KEY_DIGITS}*"):
            with suppress(FileNotFoundError):
                state = path.stat()
                entries.append((state.st_mtime, state.st_size, path))
        kept_bytes = 0
        for _, size, path in sorted(entries, reverse=True):
            kept_bytes += size
            if kept_bytes > self._limit_bytes:
                path.unlink(missing_ok=True)

    def _find(self, key: str) -> Path | None:
        for path in (self._folder / key[:2]).glob(f"{key}.*"):
            with suppress(OSError):
                if path.suffix == f".{_checksum(path)}":
                    os.utime(path)
                    return path
        return None

    def _write(self, key: str, write: Callable[[BinaryIO], object]) -> Path:
        draft = self._folder / key[:2] / f"{key}-{secrets.token_hex(4)}"
        try:
            draft.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with draft.open("wb") as file:
                write(file)
            return draft.replace(draft.with_name(f"{key}.{_checksum(draft)}"))
        except OSError as error:
            if error.errno is None:
                raise
            cause = f"Cannot write in the cache {self._folder}: {error.strerror}."
            raise EarboneError("cache_unwritable", f"{cause} Name another with --cache.") from error
        finally:
            with suppress(OSError):
                draft.unlink()
