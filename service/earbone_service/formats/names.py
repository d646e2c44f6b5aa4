"""The forms that results can take. This stands alone so that `--help` imports nothing heavy."""

from enum import StrEnum


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    RAVEN = "raven"
    AUDACITY = "audacity"


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
