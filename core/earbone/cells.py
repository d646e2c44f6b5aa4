"""Users' text in a table's cells, written so that a spreadsheet keeps it as text."""

import re


def file_cell(name: str) -> str:
    """`./` stops a name from being read as a formula or a number, and it still names the same file."""
    return f"./{name}" if re.match(r"\s*[=+\-@]|(?!/)[\d\s.,:/eE%+-]+$", name) else name


def label_cell(label: str | None) -> str:
    """A signed number stays a number."""
    is_formula = label and re.match(r"\s*[=+\-@]", label) and not re.fullmatch(r"[+-]\d*[.,]?\d+", label)
    return f"'{label}" if is_formula else label or ""
