"""The layouts of published corpora: the ComParE challenge packages, and Coswara."""

from pathlib import Path

from earbone.spreadsheet import find_file, read_records
from earbone_trainer.corpus.folders import files_matching, only_audio
from earbone_trainer.corpus.rows import SPLITS, WITHHELD, CorpusSource, Listing, Row

COSWARA_TABLE = "combined_data.csv"
_COMPARE_TABLES = ("labels_confidential.csv", "labels.csv", "DeepAL_ComParE.csv", "ComParE2017_Cold.tsv")
_COLD_COLUMN = "cold_(upper_respiratory_tract_infection)"


def compare_table(folder: Path) -> Path | None:
    return next((path for name in _COMPARE_TABLES if (path := folder / "lab" / name).is_file()), None)


def read_compare(table: Path, source: CorpusSource) -> Listing:
    """A file's name begins with its split. The cold package lists no test files, so the folder does."""
    listing = Listing(is_challenge=True)
    audio = source.audio or table.resolve().parent.parent / "wav"
    for place, record in read_records(table, ("file_name",), listing.problems):
        name = record.get("file_name", "")
        label = record.get("label", record.get(_COLD_COLUMN, ""))
        split = name.partition("_")[0]
        if split not in SPLITS:
            listing.problems.append(f"{place}: '{name}' does not begin with train_, devel_ or test_.")
        elif label in WITHHELD and split != "test":
            listing.problems.append(f"{place}: {name} has no label, which only a test row may lack.")
        else:
            stated = None if label in WITHHELD else label
            listing.rows.append(Row(place, find_file(audio, name), stated, split, cells=record))
    if not any(row.split == "test" for row in listing.rows):
        tests = only_audio(files_matching(audio, "test_*"))
        listing.rows += [Row(path.name, path, None, "test") for path in tests]
    return listing


def read_coswara(table: Path, source: CorpusSource) -> Listing:
    """Each participant is a group. Colds grew common over the years, so each year is a cohort."""
    listing = Listing()
    audio = source.audio or table.parent / "Extracted_data"
    folders = {folder.name: folder for folder in sorted(audio.glob("*/*"))}
    for place, record in read_records(table, ("id", "cold"), listing.problems):
        person = record.get("id", "")
        cold = record.get("cold", "").casefold()
        files = only_audio(files_matching(folders[person], source.recordings)) if person in folders else []
        if cold not in ("true", "false", ""):
            listing.problems.append(f"{place}: cold is '{cold}', and must be True or empty.")
        elif not files:
            listing.problems.append(f"{place}: {audio} has no recording {source.recordings} of {person}.")
        else:
            label = "cold" if cold == "true" else "no_cold"
            year = folders[person].parent.name[:4]
            listing.rows += [Row(place, file, label, group=person, cohort=year, cells=record) for file in files]
    return listing
