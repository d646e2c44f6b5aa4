"""Tables as spreadsheets save them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from earbone.errors import DataError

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


def span_of(record: Record) -> tuple[float, float | None]:
    """From the columns start_s and end_s. By default a file's start, and None for its end."""
    start_s = number(record.get("start_s") or "0")
    end_s = number(record["end_s"]) if record.get("end_s") else None
    if start_s < 0 or (end_s is not None and end_s <= start_s):
        raise ValueError("start_s must be 0 or more, and end_s must come after it")
    return start_s, end_s


def column_key(name: str) -> str:
    """Case, spaces and dashes in a column's name make no difference."""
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


@dataclass(frozen=True)
class Table:
    header: list[str]
    """As it was written."""
    rows: list[tuple[str, list[str]]]
    """Each row's place, for messages, and its cells as they were written."""

    def records(self) -> Iterator[tuple[str, Record]]:
        """By `column_key`. One number such as 0,5 shows what the comma in 1,250 means."""
        keys = [column_key(name) for name in self.header]
        cells = (cell for _, row in self.rows for cell in row)
        decimal_commas = any(_WITH_COMMA.fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell) for cell in cells)
        for place, row in self.rows:
            if decimal_commas:
                row = [cell.replace(",", ".") if _AMBIGUOUS.fullmatch(cell) else cell for cell in row]
            yield place, dict(zip(keys, row, strict=False))


def read_records(path: Path, required: tuple[str, ...], problems: list[str]) -> Iterator[tuple[str, Record]]:
    return read_table(path, required, problems).records()


def read_table(path: Path, required: tuple[str, ...], problems: list[str]) -> Table:
    """From the first line that names the required columns. Blank rows and repeats of the header are left out."""
    lines = read_lines(path)
    found = _find_header(lines, required)
    if not found:
        first = next((line.strip()[:80] for line in lines if line.strip()), "")
        columns = f"the columns {' and '.join(required)}" if len(required) > 1 else f"the column {required[0]}"
        raise DataError(f"{path} needs a header line with {columns}. It begins: {first!r}")
    above, separator = found
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [name.strip() for name in next(reader)]
        rows = [(f"{path.name} line {above + reader.line_num}", [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DataError(f"{path} line {above + reader.line_num}: {error}. Check its quotation marks.") from error
    keys = [column_key(name) for name in header]
    repeated = sorted({key for key in keys if key and keys.count(key) > 1})
    if repeated:
        raise DataError(f"{path} has more than one column named {', '.join(repeated)}. Rename or remove one.")
    kept = []
    for place, cells in rows:
        if any(cells[len(header) :]):
            problems.append(f"{place}: more cells than columns. Quote any text that holds '{separator}'.")
        elif any(cells) and [column_key(cell) for cell in cells] != keys:
            kept.append((place, cells))
    return Table(header, kept)


def _find_header(lines: list[str], required: tuple[str, ...]) -> tuple[int, str] | None:
    """How many lines stand above it, and its separator."""
    for index, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            names = {column_key(name.strip().strip('"')) for name in line.split(separator)}
            if names.issuperset(required):
                return index, separator
    return None


def find_file(folder: Path, name: str) -> Path:
    """Windows writes backslashes, and macOS may spell an accent differently from the table."""
    spellings = [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [folder / spelling for spelling in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[1])  # noqa: PTH110
