"""Clock times: as we write them, and as recorders put them in file names."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePath
from zoneinfo import ZoneInfo

from earbone.errors import ParameterError

_FIELDS = {
    "Y": r"\d{4}",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "f": r"\d{1,6}",
    "j": r"\d{3}",
    **dict.fromkeys("ymdHMS", r"\d\d"),
}
_USUAL = (
    *(f"%Y{dash}%m{dash}%d{middle}%H{colon}%M{colon}%S{end}"
      for end in (".%f%z", "%z", "") for dash, colon in (("", ""), ("-", "-"), ("-", ":")) for middle in "T_"),
    ".%y%m%d%H%M%S.",  # SoundTrap, after its serial number
)  # fmt: skip


def iso(timestamp: float) -> str:
    return datetime.fromtimestamp(round(timestamp, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _expression(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"%(.)", pattern)
    if unknown := set(parts[1::2]) - set(_FIELDS):
        known = " ".join(f"%{letter}" for letter in _FIELDS)
        raise ParameterError("invalid_parameter", f"A time pattern cannot have %{unknown.pop()}. It may have {known}.")
    body = "".join(_FIELDS[part] if index % 2 else re.escape(part) for index, part in enumerate(parts))
    no_digit_before = r"(?<!\d)" if pattern.startswith("%") else ""
    no_digit_after = r"(?!\d)" if pattern[-2:-1] == "%" else ""
    return re.compile(no_digit_before + body + no_digit_after)


@dataclass(frozen=True)
class NameClock:
    """Reads a recording's start from its name. A zone is never guessed."""

    patterns: dict[str, re.Pattern[str]]
    zone: ZoneInfo | None

    @classmethod
    def of(cls, pattern: str | None, zone: str | None) -> "NameClock":
        if pattern and not re.search("%[Yy]", pattern):
            raise ParameterError("invalid_parameter", "A time pattern needs the year: %Y or %y.")
        try:
            named = ZoneInfo(zone) if zone else None
        except (KeyError, ValueError, OSError) as error:
            cause = f"There is no time zone '{zone}'."
            raise ParameterError("invalid_parameter", f"{cause} Name one such as UTC or America/Vancouver.") from error
        return cls({text: _expression(text) for text in ([pattern] if pattern else _USUAL)}, named)

    def start(self, path: str) -> float | str:
        """A timestamp, or why there is none."""
        for pattern, expression in self.patterns.items():
            where = PurePath(path).as_posix() if "/" in pattern else PurePath(path).name
            if not (match := expression.search(where)):
                continue
            try:
                time = datetime.strptime(match[0], pattern)
            except (ValueError, re.error):
                continue
            if not 1900 < time.year < 2100:
                continue
            if time.tzinfo:
                return time.timestamp()
            if self.zone is None:
                return "its name gives a time but no zone: add --timezone"
            first, second = (time.replace(tzinfo=self.zone, fold=fold).timestamp() for fold in (0, 1))
            if first != second:
                return f"its time is repeated or skipped when the clocks change in {self.zone}"
            return first
        return "its name gives no time: add --time-pattern"
