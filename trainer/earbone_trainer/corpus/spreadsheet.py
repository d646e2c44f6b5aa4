"""Tables as spreadsheets save them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from earbone_trainer.errors import DataError

Record = dict[str, str]

_SEPARATORS = ",;\t|"
_WITH_COMMA = re.compile(r"[+-]?\d+,\d+")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def number(text: str) -> float:
    """A finite number with a decimal point or comma."""
    if _AMBIGUOUS.fullmatch(text):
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


def read_lines(path: Path) -> list[str]:
    try:
        return io.StringIO(unicodedata.normalize("NFC", path.read_text("utf-8-sig"))).readlines()
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error


def has_columns(path: Path, required: tuple[str, ...]) -> bool:
    return _find_header(read_lines(path), required) is not None


def read_records(path: Path, required: tuple[str, ...], problems: list[str]) -> Iterator[tuple[str, Record]]:
    """Each row's place and cells, from the first line that names the required columns."""
    lines = read_lines(path)
    if not (found := _find_header(lines, required)):
        first = next((line.strip()[:80] for line in lines if line.strip()), "")
        raise DataError(f"{path} needs a header line with the columns {' and '.join(required)}. It begins: {first!r}")
    above, separator = found
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [_column(name) for name in next(reader)]
        rows = [(f"{path.name} line {above + reader.line_num}", [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DataError(f"{path} line {above + reader.line_num}: {error}. Check its quotation marks.") from error
    if twice := sorted({name for name in header if name and header.count(name) > 1}):
        raise DataError(f"{path} has more than one column named {', '.join(twice)}. Rename or remove one.")
    # One number such as 0,5 shows what the comma in 1,250 means.
    decimal_commas = any(_WITH_COMMA.fullmatch(c) and not _AMBIGUOUS.fullmatch(c) for _, cells in rows for c in cells)
    for place, cells in rows:
        if any(cells[len(header) :]):
            problems.append(f"{place}: more cells than columns. Quote any text that holds '{separator}'.")
        elif any(cells) and [_column(cell) for cell in cells] != header:
            settled = (
                cell.replace(",", ".") if decimal_commas and _AMBIGUOUS.fullmatch(cell) else cell for cell in cells
            )
            yield place, dict(zip(header, settled, strict=False))


def _find_header(lines: list[str], required: tuple[str, ...]) -> tuple[int, str] | None:
    """How many lines stand above it, and its separator."""
    for index, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            names = {_column(name.strip().strip('"')) for name in line.split(separator)}
            if len(names) > 1 and names.issuperset(required):
                return index, separator
    return None


def find_file(folder: Path, name: str) -> Path:
    """Windows writes backslashes, and macOS may spell an accent differently from the table."""
    spellings = [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [folder / spelling for spelling in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[1])  # noqa: PTH110
