"""Where bundles lie, and which one of each task is active."""

import logging
import os
import re
import secrets
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from earbone.bundle.folder import CARD, MANIFEST, read_bundle, write_bundle, write_durably
from earbone.bundle.manifest import NAME_PATTERN, Manifest
from earbone.errors import BundleError, NotFoundError

_ACTIVE = "ACTIVE"
_DEFAULT_ROOT = "models"
_TASKS_WITH_RECIPES = ("orca", "cold", "sleepiness", "events")


def _shipped_roots() -> list[Path]:
    package = find_spec("earbone_models")
    return [Path(place) for place in package.submodule_search_locations or []] if package else []


def _names_in(folder: Path) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(folder) if entry.is_dir() and re.fullmatch(NAME_PATTERN, entry.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise BundleError("models_unreadable", f"Cannot list {folder}: {error.strerror}.") from error


def _refuse_inner_folder(root: Path) -> None:
    """It holds no task, so the shipped bundle would answer in place of the one that was meant."""
    is_bundle = _is_bundle(root)
    if is_bundle or (_holds_bundles(root) and not any(_holds_bundles(root / name) for name in _names_in(root))):
        cause = f"{root} is a {'bundle' if is_bundle else 'folder of bundles'}, and no models folder."
        raise BundleError("bundle_misplaced", f"{cause} Name the DIR of DIR/TASK/VERSION.")


def _holds_bundles(folder: Path) -> bool:
    return any(_is_bundle(folder / name) for name in _names_in(folder))


def _is_bundle(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in (MANIFEST, CARD))  # noqa: PTH110


@cache
def _warn_once_if_absent(root: Path) -> None:
    """A folder that was named may be misspelt, or may only be made later."""
    if not root.exists() and root != Path(_DEFAULT_ROOT).resolve():
        logging.getLogger("earbone").warning("There is no models folder %s, so the shipped bundle answers.", root)


class Store:
    """A user's models folder, laid over the bundles that ship with the package."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("EARBONE_MODELS") or _DEFAULT_ROOT).expanduser().resolve()
        self._shipped = _shipped_roots()
        _refuse_inner_folder(self.root)

    def tasks(self) -> list[str]:
        names = {name for root in (self.root, *self._shipped) for name in _names_in(root)}
        return [task for task in sorted(names) if self.versions(task)]

    def versions(self, task: str) -> dict[str, Path]:
        """Each version's folder: the shipped ones from the newest, and then the user's from the oldest."""
        if not re.fullmatch(NAME_PATTERN, task):
            return {}
        roots = [*((root, True) for root in self._shipped), (self.root, False)]
        return {
            name: root / task / name
            for root, newest_first in roots
            for name in sorted(_names_in(root / task), reverse=newest_first)
        }

    def active(self, task: str) -> str:
        """The version last chosen, or else the first: copying a bundle in changes nothing by itself."""
        if not (versions := self.versions(task)):
            raise self._no_bundle(task)
        try:
            return (self.root / task / _ACTIVE).read_text("utf-8-sig", "replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            _warn_once_if_absent(self.root)
            return next(iter(versions))
        except OSError as error:
            raise BundleError("models_unreadable", f"Cannot read {error.filename}: {error.strerror}.") from error

    def locate(self, task: str, version: str | None = None) -> Path:
        versions = self.versions(task)
        if not versions:
            raise self._no_bundle(task)
        wanted = version or self.active(task)
        if wanted not in versions:
            cause = f"Task '{task}' has no version '{wanted}'. It has: {', '.join(versions)}."
            remedy = "" if version else f" Choose one with `earbone models use {task} VERSION`."
            raise NotFoundError("no_such_version", cause + remedy)
        return versions[wanted]

    def load(self, task: str, version: str | None = None) -> Manifest:
        return read_bundle(self.locate(task, version))

    def use(self, task: str, version: str) -> None:
        """Make a version the active one, if it loads."""
        self.load(task, version)
        self._write_active(task, version)

    def require_writable(self, task: str) -> None:
        """Fail now, and not after hours of training."""
        folder = next(place for place in (self.root / task, self.root, *self.root.parents) if place.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise BundleError("models_unwritable", f"Cannot write in {folder}. Name another with --models.")

    def add(self, manifest: Manifest, card: str) -> None:
        """Store a new bundle. It becomes active only if none from real data is there."""
        task = manifest.task
        earlier = self.versions(task)
        replaces = all(self._is_synthetic(folder) for folder in earlier.values())
        if not replaces and not any(_names_in(root / task) for root in self._shipped):
            self._write_active(task, self.active(task))  # the new version may sort first
        write_bundle(self.root / task / manifest.version, manifest, card)
        if replaces:
            self.use(task, manifest.version)

    @staticmethod
    def _is_synthetic(folder: Path) -> bool:
        try:
            return read_bundle(folder).training.synthetic
        except BundleError:
            return False

    def _write_active(self, task: str, version: str) -> None:
        draft = self.root / task / f".{_ACTIVE}-{secrets.token_hex(4)}"
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            write_durably(draft, f"{version}\n".encode())
            draft.replace(draft.with_name(_ACTIVE))
        except OSError as error:
            raise BundleError("models_unwritable", f"Cannot write in {draft.parent}: {error.strerror}.") from error

    def _no_bundle(self, task: str) -> NotFoundError:
        if task in _TASKS_WITH_RECIPES:
            command = f"earbone-train fit {task} --data PATH"
        else:
            command = (
                f"earbone-train fit quick --task {task if re.fullmatch(NAME_PATTERN, task) else 'NAME'} --data PATH"
            )
        cause = f"There is no bundle for task '{task}' (there is for: {', '.join(self.tasks()) or 'none'})."
        return NotFoundError("no_such_task", f"{cause} Train one with `{command}`.")
