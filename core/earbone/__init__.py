"""Earbone scores audio with trained bundles: `earbone.load("orca").predict("hydrophone.wav")`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from earbone.errors import AudioError, BundleError, DataError, EarboneError, NotFoundError, ParameterError

if TYPE_CHECKING:
    from os import PathLike

    from earbone.predictor import Predictor

__version__ = "0.2.0"
__all__ = ["AudioError", "BundleError", "DataError", "EarboneError", "NotFoundError", "ParameterError", "load"]


def load(task: str, version: str | None = None, *, models: str | PathLike[str] | None = None) -> Predictor:
    """Load and verify a task's active bundle, or the version named.

    Bundles come from `models` (by default `EARBONE_MODELS`, or else `./models`) and from the package.
    """
    # Imported here so that `--help` need not wait for NumPy and ONNX Runtime.
    from earbone.bundle.store import Store
    from earbone.predictor import Predictor

    return Predictor(Store(models).load(task, version))
