"""The times that recorders put in file names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

from earbone.errors import ParameterError

_FIELDS = {
    "Y": r"\d{4}",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "f": r"\d{1,6}",
    "j": r"\d{3}",
    **dict.fromkeys("ymdHMS", r"\d\d"),
}
_USUAL = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<dash>[-_.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)[Tt_\-. $]?"
    r"(?P<hour>\d\d)(?P<colon>[-_:.]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6}))?(?!\d)"
)
_DATE_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_SOUNDTRAP = ".%y%m%d%H%M%S."  # after its serial number
_HARP = "_%y%m%d_%H%M%S"
_YEARS = range(1901, 2100)


class NameTime(NamedTuple):
    time: datetime
    """It has a zone only if the user's pattern read one."""
    before: str
    text: str
    after: str


def is_harp(path: str) -> bool:
    return path.casefold().endswith((".x.wav", ".x.flac"))


class NameReader:
    def __init__(self, pattern: str | None = None) -> None:
        if pattern and not re.search("%[Yy]", pattern):
            raise ParameterError("invalid_parameter", "A time pattern needs the year: %Y or %y.")
        self._pattern = pattern
        self._expressions = {own: _expression(own) for own in ([pattern] if pattern else [_SOUNDTRAP, _HARP])}

    def read(self, path: str) -> NameTime | None:
        """The first time in its name."""
        is_whole_path = self._pattern and "/" in self._pattern
        name = PurePath(path).as_posix() if is_whole_path else PurePath(path).name
        for time, match in self._times(name):
            if time.year in _YEARS:
                return NameTime(time, name[: match.start()], match[0], name[match.end() :])
        return None

    def _times(self, name: str) -> Iterator[tuple[datetime, re.Match[str]]]:
        for match in () if self._pattern else _USUAL.finditer(name):
            year, month, day, hour, minute, second = map(int, match.group(*_DATE_FIELDS))
            microsecond = int((match["fraction"] or "").ljust(6, "0"))
            with suppress(ValueError):
                yield datetime(year, month, day, hour, minute, second, microsecond), match
        for pattern, expression in self._expressions.items():
            if pattern == self._pattern or pattern != _HARP or is_harp(name):
                for match in expression.finditer(name):
                    with suppress(ValueError, re.error):
                        yield datetime.strptime(match[0], pattern), match


def _expression(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"%(.)", pattern)
    if unknown := set(parts[1::2]) - set(_FIELDS):
        known = " ".join(f"%{letter}" for letter in _FIELDS)
        raise ParameterError("invalid_parameter", f"A time pattern cannot have %{unknown.pop()}. It may have {known}.")
    body = "".join(_FIELDS[part] if index % 2 else re.escape(part) for index, part in enumerate(parts))
    no_digit_before = r"(?<!\d)" if pattern.startswith("%") else ""
    no_digit_after = r"(?!\d)" if pattern[-2:-1] == "%" else ""
    return re.compile(no_digit_before + body + no_digit_after)
