"""Keeps decoded audio, embeddings and fitted stages by content, so that no work is done twice."""

import hashlib
import json
import os
import secrets
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

import earbone
from earbone.errors import EarboneError
from earbone.parts import Part

Fitted = TypeVar("Fitted", bound=Part)

_DOCUMENT = "part.json"


def digest(*things: object) -> str:
    """A fingerprint of plain values and parts."""

    def plain(thing: Any) -> Any:
        return [type(thing).__name__, thing.model_dump(mode="json", context={})]

    return hashlib.sha256(json.dumps(things, default=plain, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Cache:
    def __init__(self, folder: Path, limit_bytes: float) -> None:
        self._folder = folder / f"earbone-{earbone.__version__}"
        self._limit_bytes = limit_bytes

    def file(self, key: str, write: Callable[[BinaryIO], object]) -> Path:
        """The entry's path. It is written first if it is not there, and appears whole or not at all."""
        path = self._folder / key[:2] / key
        with suppress(FileNotFoundError, NotADirectoryError):
            os.utime(path)
            return path
        draft = path.with_name(f"{key}.{secrets.token_hex(4)}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with draft.open("wb") as file:
                write(file)
            return draft.replace(path)
        except OSError as error:
            if error.errno is None:
                raise
            cause = f"Cannot write in the cache {self._folder}: {error.strerror}."
            raise EarboneError("cache_unwritable", f"{cause} Name another with --cache.") from error
        finally:
            with suppress(OSError):
                draft.unlink()

    def array(self, key: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        return np.asarray(np.load(self.file(key, lambda file: np.save(file, compute()))))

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
        """Drop the entries longest unused, down to the limit."""
        entries = []
        for path in self._folder.parent.glob(f"earbone-*/??/{'[0-9a-f]' * 32}*"):
            with suppress(FileNotFoundError):
                entries.append((path.stat().st_mtime, path.stat().st_size, path))
        kept = 0
        for _, size, path in sorted(entries, reverse=True):
            kept += size
            if kept > self._limit_bytes:
                path.unlink(missing_ok=True)
