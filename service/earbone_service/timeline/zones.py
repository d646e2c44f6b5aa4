"""Time zones, as users type them and as file names state them."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from earbone.errors import ParameterError
from earbone.scans.names import NameTime

_OFFSET = r"(?P<sign>[+\-\u2212])(?P<hours>\d\d?)(?:[:_]?(?P<minutes>\d\d))?(?!\d)"
_TYPED = re.compile(rf"(?:UTC|GMT|Z)?\s*(?:{_OFFSET})?", re.IGNORECASE)
_APART = r"[ _.(\[-]{0,3}"
_NAMED_UTC = re.compile(rf"{_APART}(?:(?:UTC|GMT){_OFFSET}|(?:UTC|GMT|Z)(?![a-z])(?!(?<=[ _.(\[-]Z)\d))", re.I)
_UTC_AS_A_WORD = re.compile(rf"(?<![A-Za-z\d])(?:UTC|GMT)(?:{_OFFSET}|(?![A-Za-z\d]))")
_ANOTHER_TIME_OR_FOLDER = re.compile(r"\d{6}|\d{4}\D\d\d\D\d\d|/")
_BARE_OFFSET = re.compile(rf"(?:[ _]?[(\[]?(?=[+-]\d\d:?\d\d))?{_OFFSET}")
_ABBREVIATION = re.compile(rf"{_APART}([A-Z]{{3,4}})(?![A-Za-z\d])")
_HOURS = {
    "HST": -10,
    "AKST": -9,
    "AKDT": -8,
    "PST": -8,
    "PDT": -7,
    "MST": -7,
    "MDT": -6,
    "EST": -5,
    "EDT": -4,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "SAST": 2,
    "AWST": 8,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}
_OF_SEVERAL_ZONES = ("AST", "ADT", "BST", "CST", "CDT", "IST")


class UnclearTimeError(ValueError):
    pass


def parse_zone(text: str) -> tzinfo:
    if (match := _TYPED.fullmatch(text.strip())) and (zone := _fixed(match)):
        return zone
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError) as error:
        remedy = "Name one such as UTC, UTC-7, -07:00 or America/Vancouver."
        raise ParameterError("invalid_parameter", f"There is no time zone '{text}'. {remedy}") from error


def clock_change_s(time: datetime, zone: tzinfo) -> float:
    """Above 0 for a local time that is skipped when the clocks change, below 0 for one that comes twice."""
    return time.replace(tzinfo=zone, fold=0).timestamp() - time.replace(tzinfo=zone, fold=1).timestamp()


def _fixed(match: re.Match[str]) -> tzinfo | None:
    """None if no zone has that offset."""
    if not match["sign"]:
        return UTC
    hours, minutes = int(match["hours"]), int(match["minutes"] or 0)
    if hours > 14 or minutes not in (0, 30, 45):
        return None
    offset = timedelta(hours=hours, minutes=minutes)
    return timezone(offset if match["sign"] == "+" else -offset)


def bare_offset(after: str) -> str | None:
    """What follows a name's time and looks like an offset, though it may be a counter."""
    match = _BARE_OFFSET.match(after)
    return match[0] if match else None


def are_counters(offsets: Collection[str], *, is_iso: bool) -> bool:
    """From all that one recorder's names have. A zone has two offsets at most, for winter and summer."""

    def could_be_offset(text: str) -> bool:
        match = _BARE_OFFSET.match(text)
        if match is None or _fixed(match) is None or len(match["hours"]) < 2:
            return False
        if match["sign"] == "+" or ":" in text:
            return True
        return int(match["hours"]) > 0 if match["minutes"] else is_iso and int(match["hours"]) > 2

    return len(offsets) > 2 or not all(map(could_be_offset, offsets))


def stated_zone(name: NameTime, users_zone: tzinfo | None, *, has_counter: bool) -> tzinfo | None:
    """The one that follows a name's time. Elsewhere only UTC is one, since a word such as EST may be a site."""
    if match := _NAMED_UTC.match(name.after):
        return _fixed(match) or UTC  # what follows is then a counter
    if (match := _BARE_OFFSET.match(name.after)) and not has_counter:
        return _fixed(match)
    if (match := _ABBREVIATION.match(name.after)) and (zone := _abbreviated(match[1], name.time, users_zone)):
        return zone
    before = _ANOTHER_TIME_OR_FOLDER.split(name.before)[-1]
    after = _ANOTHER_TIME_OR_FOLDER.split(name.after)[0]
    if match := _UTC_AS_A_WORD.search(f"{before} {after}"):
        return _fixed(match) or UTC
    return None


def _abbreviated(word: str, time: datetime, users_zone: tzinfo | None) -> tzinfo | None:
    if word in _HOURS:
        return timezone(timedelta(hours=_HOURS[word]))
    if word not in _OF_SEVERAL_ZONES:
        return None
    for fold in (0, 1) if users_zone else ():
        local = time.replace(tzinfo=users_zone, fold=fold)
        if local.tzname() == word:
            return timezone(local.utcoffset() or timedelta())
    raise UnclearTimeError(f"{word} stands for several zones: name the place with --timezone")
