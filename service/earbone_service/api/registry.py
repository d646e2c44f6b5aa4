"""The bundles that a running service holds in memory. It follows the models folder as that changes."""

import logging
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from earbone.bundle.folder import read_bundle
from earbone.bundle.store import Store
from earbone.errors import BundleError, EarboneError
from earbone.predictor import Predictor

_MOST_LOADED = 8  # beside each task's active bundle

logger = logging.getLogger("earbone")


def _state(folder: Path) -> tuple[object, ...]:
    """Changes while a folder is being copied, so that a bundle that failed is tried again."""
    try:
        return tuple((path.name, path.stat().st_size, path.stat().st_ctime_ns) for path in folder.iterdir())
    except OSError:
        return ()


@lru_cache(_MOST_LOADED)
def _load(folder: Path, state: tuple[object, ...]) -> Predictor | tuple[str, str]:
    try:
        return Predictor(read_bundle(folder))
    except BundleError as error:
        logger.error(error.message, extra={"fields": {"code": error.code}})
        return error.code, error.message


class Registry:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._serving: dict[str, Predictor] = {}
        self._loading = threading.Lock()

    def version(self, task: str, version: str | None) -> Predictor:
        """Exactly this version, or the one marked active."""
        folder = self.store.locate(task, version)
        serving = self._serving.get(task)
        if serving and serving.manifest.version == folder.name:
            return serving
        with self._loading:
            loaded = _load(folder, _state(folder))
        if isinstance(loaded, tuple):
            raise BundleError(*loaded)
        return loaded

    def active(self, task: str) -> Predictor:
        """The version marked active, or the last good one if that does not load."""
        try:
            self._serving[task] = self.version(task, None)
        except EarboneError:
            if task not in self._serving:
                raise
        return self._serving[task]

    def if_loaded(self, task: str, version: str | None) -> Predictor | None:
        """The bundle in use, if that is the one wanted. This loads nothing, so it need not leave the event loop."""
        with suppress(EarboneError):
            serving = self._serving.get(task)
            if serving and serving.manifest.version == (version or self.store.active(task)):
                return serving
        return None

    def get(self, task: str, version: str | None) -> Predictor:
        return self.version(task, version) if version else self.active(task)

    def tasks(self) -> list[str]:
        return sorted({*self.store.tasks(), *self._serving})

    def load_all(self) -> list[str]:
        """Load each task's active bundle, and name the tasks."""
        tasks = self.tasks()
        for task in tasks:
            with suppress(EarboneError):
                self.active(task)
        return tasks
