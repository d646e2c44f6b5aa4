"""Finds the recording that an annotation means, since tables hold the paths of the annotator's machine."""

import unicodedata
from collections import defaultdict
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from earbone.audio.folders import walk
from earbone.errors import DataError
from earbone_trainer.corpus.folders import only_audio


class MissingRecordingError(ValueError):
    """What is said of a recording that is not there casts no doubt on those that are."""


class Recordings:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.all = only_audio(sorted(walk([folder]).files))
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self.all:
            for name in {path.name, path.stem}:
                self._by_name[_key(name)].append(path)
        self._found: dict[tuple[str, Path], Path] = {}
        self._written_folders: dict[tuple[Path, Path], PureWindowsPath] = {}

    def named(self, written: str, table: Path) -> Path:
        """Of several of that name, the one whose folders end most like those written, or else one beside the table."""
        if (written, table) not in self._found:
            self._found[written, table] = self._find(PureWindowsPath(written), table)
        return self._found[written, table]

    def beside(self, table: Path) -> Path:
        """The recording that a table is named after, as in `rec.Table.1.selections.txt`."""
        return self.named(self._namesake(table), table)

    def has_namesake(self, table: Path) -> bool:
        return _key(self._namesake(table)) in self._by_name

    def _namesake(self, table: Path) -> str:
        name = table.stem
        while _key(name) not in self._by_name and "." in name:
            name = name.rpartition(".")[0]
        return name

    def _find(self, written: PureWindowsPath, table: Path) -> Path:
        found = self._by_name.get(_key(written.name))
        if not found:
            cause = f"{self.folder} holds no recording named '{written.name}'"
            raise MissingRecordingError(f"{cause} (--audio names another folder)")
        ranks = [(_shared_folders(path, written), path.parent == table.parent) for path in found]
        best = [path for path, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if len(best) > 1:
            raise ValueError(f"'{written}' could be {best[0]} or {best[1]} (--audio names one folder)")
        if written.parent.name:
            self._require_one_folder(best[0], written, table)
        return best[0]

    def _require_one_folder(self, path: Path, written: PureWindowsPath, table: Path) -> None:
        """Recorders on one schedule write the same names, and another site's audio may be missing."""
        first = self._written_folders.setdefault((path, table), written.parent)
        if _key(first.name) != _key(written.parent.name):
            cause = f"{table.name} names {written.name} in both {first} and {written.parent}, and there is only {path}"
            raise DataError(f"{cause}. Name a folder that holds both with --audio.")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _shared_folders(path: Path, written: PureWindowsPath) -> int:
    pairs = zip(reversed(path.absolute().parent.parts), reversed(written.parent.parts), strict=False)
    return len(list(takewhile(lambda pair: _key(pair[0]) == _key(pair[1]), pairs)))
