"""Time zones, as users type them and as file names state them."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from earbone.errors import ParameterError

_OFFSET = r"(?P<sign>[+\-\u2212])(?P<hours>\d\d?)(?:[:_]?(?P<minutes>\d\d))?(?!\d)"
_TYPED = re.compile(rf"(?:UTC|GMT|Z)?\s*(?:{_OFFSET})?", re.IGNORECASE)
_NAMED_UTC = re.compile(rf"(?:[ _.(-]?(?:UTC|GMT){_OFFSET})|[ _.(-]?(?:UTC|GMT|Z)(?![a-z])(?!(?<=[ _.(-]Z)\d)", re.I)
_BARE_OFFSET = re.compile(rf"(?:[ _](?=\+\d\d:?\d\d|-\d\d:\d\d))?{_OFFSET}")
_ABBREVIATION = re.compile(r"[ _.(-]?([A-Z]{3,4})(?![A-Za-z\d])")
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


class UnclearZoneError(ValueError):
    pass


def parse_zone(text: str) -> tzinfo:
    if (match := _TYPED.fullmatch(text.strip())) and (zone := _fixed(match)):
        return zone
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError) as error:
        remedy = "Name one such as UTC, UTC-7, -07:00 or America/Vancouver."
        raise ParameterError("invalid_parameter", f"There is no time zone '{text}'. {remedy}") from error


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


def stated_zone(after: str, time: datetime, users_zone: tzinfo | None, *, has_counter: bool) -> tzinfo | None:
    """The one that a name states after its time."""
    if match := _NAMED_UTC.match(after):
        return _fixed(match) or UTC  # what follows is then a counter
    if (match := _BARE_OFFSET.match(after)) and not has_counter:
        return _fixed(match)
    if match := _ABBREVIATION.match(after):
        name = match[1]
        if name in _HOURS:
            return timezone(timedelta(hours=_HOURS[name]))
        if name in _OF_SEVERAL_ZONES:
            for fold in (0, 1) if users_zone else ():
                local = time.replace(tzinfo=users_zone, fold=fold)
                if local.tzname() == name:
                    return timezone(local.utcoffset() or timedelta())
            raise UnclearZoneError(f"{name} stands for several zones: name the place with --timezone")
    return None
