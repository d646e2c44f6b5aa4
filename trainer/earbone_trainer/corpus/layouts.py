"""Recognises what `--data` names."""

from pathlib import Path

from earbone.errors import DataError
from earbone.progress import say
from earbone.spreadsheet import has_columns
from earbone_trainer.corpus.annotations import is_annotation, read_annotations
from earbone_trainer.corpus.folders import audio_files, read_class_folders, visible_files
from earbone_trainer.corpus.published import COSWARA_TABLE, compare_table, read_compare, read_coswara
from earbone_trainer.corpus.rows import CorpusSource, Listing
from earbone_trainer.corpus.table import COLUMNS, read_label_table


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
    if not has_columns(path, COLUMNS):
        if has_columns(path, ("file_name",)) and path.resolve().parent.name == "lab":
            return read_compare(path, source)
        if has_columns(path, ("id", "cold")):
            return read_coswara(path, source)
        if is_annotation(path):
            return read_annotations([path], source.audio or path.parent)
    return read_label_table(path, source.audio)


def _read_folder(source: CorpusSource) -> Listing:
    folder = source.path
    top = {path.name.casefold(): path for path in visible_files(folder, "*")}
    if table := top.get("labels.csv") or compare_table(folder) or top.get(COSWARA_TABLE):
        return _read_table(table, source)
    audio = source.audio or folder
    stems = {path.stem for path in audio_files(audio)}
    texts = [path for path in visible_files(folder) if path.suffix.lower() in (".txt", ".tsv", ".csv")]
    # An empty file is Audacity's way to say that a recording has no marks.
    tables = [path for path in texts if is_annotation(path) or (path.stem in stems and not path.stat().st_size)]
    return read_annotations(tables, audio) if tables else read_class_folders(folder)
