"""Reads NumPy's files, on any thread."""

import threading
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

# NumPy parses a header with `ast`. Early releases of Python 3.11 and 3.12 fail if two threads do that at once.
_PARSER = threading.Lock()


def read_array(file: Path | BinaryIO) -> NDArray[Any]:
    with _PARSER:
        return np.asarray(np.load(file, allow_pickle=False))


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Those of an .npz file, by name."""
    with _PARSER, np.load(path, allow_pickle=False) as stored:
        return dict(stored)
