"""Recognises what `--data` names."""

from collections.abc import Sequence
from pathlib import Path

from earbone.errors import DataError
from earbone.progress import say
from earbone.spreadsheet import has_columns, read_lines
from earbone_trainer.corpus.annotations.audacity import Audacity
from earbone_trainer.corpus.annotations.reading import format_of, read_annotations
from earbone_trainer.corpus.annotations.recordings import Recordings
from earbone_trainer.corpus.folders import files_matching, files_under, read_class_folders
from earbone_trainer.corpus.published import COSWARA_TABLE, compare_table, read_compare, read_coswara
from earbone_trainer.corpus.rows import CorpusSource, Listing
from earbone_trainer.corpus.table import label_table_columns, read_label_table


def read_listing(source: CorpusSource) -> Listing:
    if not source.path.exists():
        raise DataError(f"{source.path} does not exist. Name a label table, or a corpus's folder.")
    listing = _read_folder(source) if source.path.is_dir() else _read_table(source.path, source)
    if not listing.rows and not listing.problems:
        layouts = "a labels.csv with the columns file and label, a folder for each class, or annotations"
        raise DataError(f"{source.path} lists no audio. It needs {layouts}.")
    if listing.unlisted:
        some = ", ".join(path.name for path in listing.unlisted[:5])
        say(
            f"{len(listing.unlisted)} recordings have no annotations, not even an empty table, and are not used: {some}"
        )
    return listing


def _read_table(path: Path, source: CorpusSource) -> Listing:
    if not has_columns(path, label_table_columns(source)):
        if has_columns(path, ("file_name",)) and path.resolve().parent.name == "lab":
            return read_compare(path, source)
        if has_columns(path, ("id", "cold")):
            return read_coswara(path, source)
        if format_of(path):
            return read_annotations([path], Recordings(source.audio or path.parent), source)
    return read_label_table(path, source)


def _read_folder(source: CorpusSource) -> Listing:
    folder = source.path
    top = {path.name.casefold(): path for path in files_matching(folder, "*")}
    if table := top.get("labels.csv") or compare_table(folder) or top.get(COSWARA_TABLE):
        return _read_table(table, source)
    closed_folders: list[str] = []
    listing = _read_files(files_under(folder, closed_folders), source)
    listing.problems += closed_folders
    return listing


def _read_files(files: Sequence[Path], source: CorpusSource) -> Listing:
    folder = source.path
    recordings = Recordings(source.audio or folder)
    tables = _annotation_files(files, recordings)
    if not tables:
        return read_class_folders(folder, files)
    listing = read_annotations(tables, recordings, source)
    if not source.audio and len(listing.unlisted) > len(recordings.all) / 2 and _are_in_class_folders(recordings):
        cause = f"{folder} could be a folder for each class, or annotations of a few recordings, as in {tables[0]}."
        raise DataError(f"{cause} For the first, move the annotations out. For the second, add --audio {folder}.")
    return listing


def _annotation_files(files: Sequence[Path], recordings: Recordings) -> list[Path]:
    """Audacity's have no header, so only a recording's name tells them from notes. An empty one says: no marks."""
    texts = [path for path in files if path.suffix.lower() in (".txt", ".tsv", ".csv")]
    formats = {path: format_of(path) for path in texts}
    tables = [path for path, form in formats.items() if form]
    namesakes = [path for path, form in formats.items() if not form and recordings.has_namesake(path)]
    empty = [path for path in namesakes if not path.stat().st_size]
    if not any(formats[path] is not Audacity or recordings.has_namesake(path) for path in tables):
        is_every_recording = len(empty) >= len(recordings.all)
        if _are_in_class_folders(recordings) and not is_every_recording:
            return []
    for path in namesakes:
        read_lines(path)  # annotations in another encoding are refused, and not passed over
    return sorted([*tables, *empty])


def _are_in_class_folders(recordings: Recordings) -> bool:
    places = [path.relative_to(recordings.folder).parts for path in recordings.all]
    return all(len(parts) > 1 for parts in places) and len({parts[:-1] for parts in places}) > 1
