"""Users' text in a table's cells, written so that a spreadsheet keeps it as text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence


def csv_text(rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    """Lines end in a line feed. The writer is told otherwise, or it would not quote a carriage return in a cell."""
    line = io.StringIO()
    writer = csv.writer(line, delimiter=separator, lineterminator="\r\n")
    lines = []
    for row in rows:
        writer.writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
        line.seek(0)
        line.truncate()
    return "".join(lines)


def file_cell(name: str) -> str:
    """`./` stops a name from being read as a formula or a number, and it still names the same file."""
    return f"./{name}" if re.match(r"\s*[=+\-@]|(?!/)[\d\s.,:/eE%+-]+$", name) else name


def label_cell(label: str | None) -> str:
    """A signed number stays a number."""
    is_formula = label and re.match(r"\s*[=+\-@]", label) and not re.fullmatch(r"[+-]\d*[.,]?\d+", label)
    return f"'{label}" if is_formula else label or ""
