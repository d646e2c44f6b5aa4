"""Tables as spreadsheets save them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final

from earbone.errors import DataError

Record = dict[str, str]

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 100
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


def numbers_among(texts: Iterable[str]) -> list[float]:
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(number(text))
    return numbers


def first_spellings(texts: Iterable[str]) -> dict[str, str]:
    """For each text, the first one that differs from it only in case."""
    first: dict[str, str] = {}
    return {text: first.setdefault(text.casefold(), text) for text in texts}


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


def skim_lines(path: Path) -> list[str]:
    """Enough to tell what kind of file it is, even if it is not UTF-8 and so cannot be read."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return list(islice(file, _LINES_ABOVE_HEADER))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error


def starts_table(lines: Sequence[str], required: tuple[str, ...]) -> bool:
    return _find_header(lines, required) is not None


def has_columns(path: Path, required: tuple[str, ...]) -> bool:
    return starts_table(skim_lines(path), required)


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """As it was written."""
    rows: list[tuple[str, list[str]]]
    """Each row's place, for messages, and its cells as they were written."""

    @property
    def keys(self) -> list[str]:
        return [column_key(name) for name in self.header]

    def records(self) -> Iterator[tuple[str, Record]]:
        """By `column_key`, with the first of a repeated column. One number such as 0,5 shows what 1,250 means."""
        keys = self.keys
        cells = (cell for _, row in self.rows for cell in row)
        decimal_commas = any(_WITH_COMMA.fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell) for cell in cells)
        for place, row in self.rows:
            if decimal_commas:
                row = [cell.replace(",", ".") if _AMBIGUOUS.fullmatch(cell) else cell for cell in row]
            record: Record = {}
            for key, cell in zip(keys, row, strict=False):
                record[key] = record.get(key) or cell
            yield place, record

    def require_column(self, name: str) -> None:
        if column_key(name) not in self.keys:
            raise DataError(f"{self.path} has no column '{name}'. Its columns are: {', '.join(self.header)}.")

    def require_single(self, keys: Iterable[str]) -> None:
        """A column that is read may be repeated only if the repeats agree."""
        for key in filter(None, keys):
            columns = [index for index, own in enumerate(self.keys) if own == key]
            rows = self.rows if len(columns) > 1 else []
            if any(len({cells[index] for index in columns if index < len(cells)} - {""}) > 1 for _, cells in rows):
                raise DataError(f"{self.path} has more than one column named {key}. Rename or remove one.")


def read_records(path: Path, required: tuple[str, ...], problems: list[str]) -> Iterator[tuple[str, Record]]:
    table = read_table(path, required, problems)
    table.require_single(table.keys)
    return table.records()


def read_table(path: Path, required: tuple[str, ...], problems: list[str], *, raw_tabs: bool = False) -> Table:
    """From the first line that names the required columns. Blank rows and repeats of the header are left out.

    `raw_tabs` is for programs that separate cells by tabs and never quote, so that a quotation mark is text.
    """
    lines = read_lines(path)
    found = _find_header(lines, required)
    if not found:
        first = next((line.strip()[:80] for line in lines if line.strip()), "")
        columns = f"the columns {' and '.join(required)}" if len(required) > 1 else f"the column {required[0]}"
        raise DataError(f"{path} needs a header line with {columns}. It begins: {first!r}")
    above, separator = found
    is_raw = raw_tabs and separator == "\t"
    clean = _unquoted if is_raw else str.strip
    quoting: Final = csv.QUOTE_NONE if is_raw else csv.QUOTE_MINIMAL
    reader = csv.reader(lines[above:], delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    try:
        header = [clean(name) for name in next(reader)]
        rows = [(f"{path.name} line {above + reader.line_num}", [clean(cell) for cell in row]) for row in reader]
    except csv.Error as error:
        raise DataError(f"{path} line {above + reader.line_num}: {error}. Check its quotation marks.") from error
    keys = [column_key(name) for name in header]
    kept = []
    for place, cells in rows:
        if any(cells[len(header) :]):
            problems.append(f"{place}: more cells than columns. Quote any text that holds '{separator}'.")
        elif any(cells) and [column_key(cell) for cell in cells] != keys:
            kept.append((place, cells))
    return Table(path, header, kept)


def _unquoted(cell: str) -> str:
    """A spreadsheet may have put quotation marks around it since."""
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return (quoted[1].replace('""', '"') if quoted else cell).strip()


def _find_header(lines: Sequence[str], required: tuple[str, ...]) -> tuple[int, str] | None:
    """How many lines stand above it, and its separator."""
    for index, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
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
