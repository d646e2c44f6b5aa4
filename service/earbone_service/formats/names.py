"""The forms that results can take. This stands alone so that `--help` imports nothing heavy."""

from enum import StrEnum


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    RAVEN = "raven"
    AUDACITY = "audacity"
