"""A local path and an fsspec URL, opened alike."""

import re
from pathlib import Path
from typing import Any, BinaryIO, cast

from earbone.errors import EarboneError

SMALL_READS = 2**16
LONG_READS = 2**23


def is_url(source: str) -> bool:
    return bool(re.match(r"[a-z0-9]{2,}://", source))


def file_system(url: str) -> tuple[Any, str]:
    try:
        import fsspec

        return fsspec.core.url_to_fs(url, use_listings_cache=False)  # type: ignore[no-any-return]
    except (ImportError, ValueError) as error:
        raise EarboneError("missing_extra", f"Cannot reach {url}: {error}. For S3: pip install '.[s3]'") from error


def opened(path: str, read_ahead_bytes: int) -> BinaryIO:
    if not is_url(path):
        return Path(path).open("rb")
    system, name = file_system(path)
    return cast("BinaryIO", system.open(name, "rb", block_size=read_ahead_bytes))


def content_of(path: str) -> bytes:
    """In one request."""
    if not is_url(path):
        return Path(path).read_bytes()
    system, name = file_system(path)
    return bytes(system.cat_file(name))


def beside(path: str, name: str) -> str:
    return f"{path.rpartition('/')[0]}/{name}" if is_url(path) else str(Path(path).with_name(name))
