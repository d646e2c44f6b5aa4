"""Recognises what `--data` names."""

from pathlib import Path

from earbone_trainer.corpus.rows import Listing
from earbone_trainer.corpus.table import read_label_table
from earbone_trainer.errors import DataError


def read_listing(data: Path) -> Listing:
    if data.is_file():
        listing = read_label_table(data)
    elif (data / "labels.csv").is_file():
        listing = read_label_table(data / "labels.csv")
    else:
        state = "holds no labels.csv" if data.is_dir() else "does not exist"
        raise DataError(f"{data} {state}. Name a label table, or the folder that holds it.")
    if not listing.rows and not listing.problems:
        raise DataError(f"{data} lists no audio. Add a row for each clip.")
    return listing
