"""Label tables, as spreadsheets save them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from earbone_trainer.corpus.rows import SPLITS, Listing, Row
from earbone_trainer.errors import DataError

Record = dict[str, str]

_SEPARATORS = ",;\t|"
_SPLIT_NAMES = {
    **{name: name for name in SPLITS},
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "devel"),
    "training": "train",
}
_WITHHELD = ("", "?")


def number(text: str) -> float:
    """A finite number with a decimal point or comma."""
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        meanings = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise ValueError(f"'{text}' could mean {meanings}: write it as one of those")
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"'{text}' is not a number")
    return value


def _column(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_records(path: Path, required: tuple[str, ...], problems: list[str]) -> Iterator[tuple[str, Record]]:
    """Each row's place and cells, from the first line that names the required columns."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    lines = io.StringIO(text).readlines()
    above, separator = _find_header(path, lines, required)
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [_column(name) for name in next(reader)]
        if twice := sorted({name for name in header if name and header.count(name) > 1}):
            raise DataError(f"{path} has more than one column named {', '.join(twice)}. Rename or remove one.")
        for raw in reader:
            cells, place = [cell.strip() for cell in raw], f"{path.name} line {above + reader.line_num}"
            if any(cells[len(header) :]):
                problems.append(f"{place}: more cells than columns. Quote any text that holds '{separator}'.")
            elif any(cells) and [_column(cell) for cell in cells] != header:
                yield place, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise DataError(f"{path} line {above + reader.line_num}: {error}. Check its quotation marks.") from error


def _find_header(path: Path, lines: list[str], required: tuple[str, ...]) -> tuple[int, str]:
    for index, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            if set(required) <= {_column(name.strip().strip('"')) for name in line.split(separator)}:
                return index, separator
    first = next((line.strip()[:80] for line in lines if line.strip()), "")
    raise DataError(f"{path} needs a header line with the columns {' and '.join(required)}. It begins: {first!r}")


def _find_file(folder: Path, name: str) -> Path:
    """Windows writes backslashes, and macOS may spell an accent differently from the table."""
    spellings = [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [folder / spelling for spelling in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[1])  # noqa: PTH110


def read_label_table(path: Path) -> Listing:
    listing = Listing()
    for place, record in read_records(path, ("file", "label"), listing.problems):
        try:
            listing.rows.append(_row(place, record, path.parent))
        except ValueError as error:
            listing.problems.append(f"{place}: {error}.")
        listing.synthetic |= record.get("synthetic", "").casefold() == "true"
    return listing


def _row(place: str, record: Record, folder: Path) -> Row:
    name, label, split = (record.get(column, "") for column in ("file", "label", "split"))
    if not name or "\0" in name:
        raise ValueError("no file is named")
    if split and split.casefold() not in _SPLIT_NAMES:
        raise ValueError(f"the split '{split}' is not one of {', '.join(SPLITS)}")
    if label in _WITHHELD and split.casefold() != "test":
        raise ValueError(f"{name} has no label, which only a test row may lack")
    start_s = number(record.get("start_s") or "0")
    end_s = number(record["end_s"]) if record.get("end_s") else None
    if start_s < 0 or (end_s is not None and end_s <= start_s):
        raise ValueError("start_s must be 0 or more, and end_s must come after it")
    return Row(
        place=place,
        path=_find_file(folder, name),
        label=None if label in _WITHHELD else label,
        split=_SPLIT_NAMES.get(split.casefold()),
        group=record.get("group", "").casefold() or None,
        start_s=start_s,
        end_s=end_s,
    )
