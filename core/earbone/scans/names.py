"""The times that recorders put in file names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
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
    r"(?P<hour>\d\d)(?P<colon>[-_:.]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)"
    r"(?:(?:\.|[-_,](?=\d{3}Z))(?P<fraction>\d{1,6}))?(?!\d)(?P<end>)"
)
_AM_OR_PM = re.compile(r"[\s_.-]?([AP])\.?M(?![a-z\d])", re.IGNORECASE)
_DATE_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_SOUNDTRAP = ".%y%m%d%H%M%S."  # after its serial number
_HARP = "_%y%m%d_%H%M%S"
_YEARS = range(1901, 2100)

Series = tuple[str, str]
"""What one recorder's files have in common: their folder, and their names up to the time."""


class NameTime(NamedTuple):
    time: datetime
    """It has a zone only if the user's pattern read one."""
    before: str
    text: str
    after: str
    folder: str

    @property
    def series(self) -> Series:
        return self.folder, self.before


def is_harp(path: str) -> bool:
    return path.casefold().endswith((".x.wav", ".x.flac"))


class NameReader:
    def __init__(self, pattern: str | None = None) -> None:
        if pattern and not re.search("%[Yy]", pattern):
            raise ParameterError("invalid_parameter", "A time pattern needs the year: %Y or %y.")
        self._pattern = pattern
        self._expressions = {own: _expression(own) for own in ([pattern] if pattern else [_SOUNDTRAP, _HARP])}

    def read_all(self, paths: Iterable[str]) -> dict[str, NameTime | None]:
        """All at once, since a recorder's other names tell how to read one."""
        stated = {path: list(self._stated(path)) for path in paths}
        return _with_am_or_pm(_own_times(stated))

    def _stated(self, path: str) -> Iterator[NameTime]:
        folder, name = os.path.split(path)  # a path object for each file is slow
        if self._pattern and "/" in self._pattern:
            name = PurePath(path).as_posix()
        for time, match in self._times(name):
            if time.year in _YEARS:
                start, end = match.start(), match.end("end")
                yield NameTime(time, name[:start], name[start:end], name[end:], folder)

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


def _own_times(stated: Mapping[str, list[NameTime]]) -> dict[str, NameTime | None]:
    """Each name's first time, or its second if the first is shared, as the start of a deployment is."""
    first_times = defaultdict(set)
    second_times = defaultdict(set)
    for first, second, *_ in (times for times in stated.values() if len(times) > 1):
        first_times[first.series].add(first.time)
        second_times[first.series].add(second.time)
    shared = {series for series, times in first_times.items() if 2 * len(times) <= len(second_times[series])}

    def own(times: list[NameTime]) -> NameTime:
        return times[1] if len(times) > 1 and times[0].series in shared else times[0]

    return {path: own(times) if times else None for path, times in stated.items()}


def _with_am_or_pm(names: dict[str, NameTime | None]) -> dict[str, NameTime | None]:
    """They are heeded, unless that recorder also has hours which a clock of 12 lacks."""
    marked = [(path, name, mark) for path, name in names.items() if name and (mark := _AM_OR_PM.match(name.after))]
    of_24_hours = {name.series for _, name, _ in marked if not 1 <= name.time.hour <= 12}
    for path, name, mark in marked:
        if name.series not in of_24_hours:
            hour = name.time.hour % 12 + (12 if mark[1] in "Pp" else 0)
            names[path] = name._replace(time=name.time.replace(hour=hour), after=name.after[mark.end() :])
    return names


def _expression(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"%(.)", pattern)
    if unknown := set(parts[1::2]) - set(_FIELDS):
        known = " ".join(f"%{letter}" for letter in _FIELDS)
        raise ParameterError("invalid_parameter", f"A time pattern cannot have %{unknown.pop()}. It may have {known}.")
    pieces = [_FIELDS[part] if index % 2 else re.escape(part) for index, part in enumerate(parts)]
    pieces.insert(-1, "(?P<end>)")  # the text after the last field may state the zone
    no_digit_before = r"(?<!\d)" if pattern.startswith("%") else ""
    no_digit_after = r"(?!\d)" if pattern[-2:-1] == "%" else ""
    return re.compile(no_digit_before + "".join(pieces) + no_digit_after)
