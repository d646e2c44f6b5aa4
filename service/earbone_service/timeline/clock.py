"""When each recording starts. A time is right or absent: a zone is never guessed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from earbone.scans.names import NameReader, NameTime, Series, is_harp
from earbone_service.archive.headers import TRIGGERED, UNREAD_HARP, Header, is_triggered
from earbone_service.timeline.zones import (
    UnclearTimeError,
    are_counters,
    bare_offset,
    clock_change_s,
    parse_zone,
    stated_zone,
)

_AGREE_S = 2
_LEAST_JUMP_S = 0.5
_YEAR_S = 366 * 86_400
_RESET_DAYS = [datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1980, 2000)]
_UNSET = "its recorder's clock was not set"
_GIVE_THE_OFFSET = "give --timezone as the recorder's offset from UTC"

Starts = list[tuple[float, datetime]]
"""Seconds into a file, and the time that is stated for them."""


def iso(timestamp: float) -> str:
    return datetime.fromtimestamp(round(timestamp, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Timing(NamedTuple):
    starts: list[tuple[float, float]]
    """Seconds into the file, and their timestamp: one pair for each unbroken stretch."""
    problem: str | None = None
    """Why it is not on the clock. If only the zone is lacking, `starts` still tells which files follow each other."""


class Clock:
    def __init__(self, pattern: str | None, zone: str | None) -> None:
        self._names = NameReader(pattern or None)
        self._zone = parse_zone(zone) if zone else None

    def timings(self, headers: Mapping[str, Header]) -> dict[str, Timing]:
        """Of a whole archive, by path, since a recorder's other files tell how to read one's time."""
        names = self._names.read_all(headers)
        counting = _series_with_counters(names.values())
        timings = {}
        local = defaultdict[str, dict[str, Starts]](dict)
        for path, name in names.items():
            try:
                starts, zone = self._stated(path, name, headers[path], counting)
            except UnclearTimeError as error:
                timings[path] = Timing([], str(error))
                continue
            if zone:
                timings[path] = Timing(_stretches(starts, zone))
            else:
                local[name.before if name else ""][path] = starts
        for of_one_recorder in local.values():
            timings |= _in_users_zone(of_one_recorder, self._zone)
        return without_unset_clocks(timings)

    def _stated(
        self, path: str, name: NameTime | None, header: Header, counting: Collection[Series]
    ) -> tuple[Starts, tzinfo | None]:
        """What the file itself says."""
        if objection := _objection(path, header):
            raise UnclearTimeError(objection)
        zone = None
        if name:
            zone = name.time.tzinfo or stated_zone(name, self._zone, has_counter=name.series in counting)
        starts = header.starts
        if name and not header.overrules_name:
            zone = zone or _zone_if_they_agree(name.time, header)
            starts = [(0, name.time)]
        if not starts:
            raise UnclearTimeError("its name gives no time: add --time-pattern")
        return starts, starts[0][1].tzinfo or zone


def _series_with_counters(names: Iterable[NameTime | None]) -> set[Series]:
    """Those whose times are followed by what only looks like an offset."""
    offsets = defaultdict(set)
    iso_series = set()
    for name in names:
        if name and (offset := bare_offset(name.after)):
            offsets[name.series].add(offset)
            if "T" in name.text:
                iso_series.add(name.series)
    return {series for series, own in offsets.items() if are_counters(own, is_iso=series in iso_series)}


def _in_users_zone(files: Mapping[str, Starts], zone: tzinfo | None) -> dict[str, Timing]:
    """Of one recorder. A time in the hour that spring skips shows that its clock does not follow the zone."""
    if zone is None:
        return _off_the_clock(files, "its time has no zone: add --timezone")
    shifts_s = {path: [clock_change_s(time, zone) for _, time in starts] for path, starts in files.items()}
    if any(max(own) > 0 for own in shifts_s.values()):
        return _off_the_clock(files, f"its recorder ignored the change to summer time in {zone}: {_GIVE_THE_OFFSET}")
    repeated = f"its time comes twice when the clocks change in {zone}: if its own did not, {_GIVE_THE_OFFSET}"
    return {
        path: Timing([], repeated) if any(shifts_s[path]) else Timing(_stretches(starts, zone))
        for path, starts in files.items()
    }


def _off_the_clock(files: Mapping[str, Starts], problem: str) -> dict[str, Timing]:
    """Their times still tell which files follow each other."""
    return {path: Timing(_stretches(starts, UTC), problem) for path, starts in files.items()}


def _objection(path: str, header: Header) -> str | None:
    if is_triggered(path):
        return TRIGGERED
    return header.objection or (UNREAD_HARP if is_harp(path) and not header.overrules_name else None)


def _zone_if_they_agree(named: datetime, header: Header) -> tzinfo | None:
    """A file that was cut from a longer one keeps that one's header, so the name leads."""
    for _, time in header.starts:
        if abs((time.replace(tzinfo=None) - named).total_seconds()) <= _AGREE_S:
            return time.tzinfo
    return None


def _stretches(starts: Starts, zone: tzinfo) -> list[tuple[float, float]]:
    """A start that the one before it foretells is dropped."""
    stretches: list[tuple[float, float]] = []
    for offset_s, time in starts:
        timestamp = time.replace(tzinfo=time.tzinfo or zone).timestamp()
        if not stretches:
            stretches.append((0, timestamp - offset_s))
        elif abs(timestamp - offset_s - (stretches[-1][1] - stretches[-1][0])) > _LEAST_JUMP_S:
            stretches.append((offset_s, timestamp))
    return stretches


def without_unset_clocks(timings: dict[str, Timing]) -> dict[str, Timing]:
    """Those of 1970, and those that count on from the first day of 1980 or 2000, a year or more before the rest."""
    starts = sorted((timing.starts[0][1], path) for path, timing in timings.items() if timing.starts)
    seasons: list[list[tuple[float, str]]] = []
    for start, path in starts:
        if not seasons or start - seasons[-1][-1][0] > _YEAR_S:
            seasons.append([])
        seasons[-1].append((start, path))
    unset = [path for start, path in starts if -86_400 <= start < _YEAR_S]
    for season in seasons[:-1]:
        if any(abs(season[0][0] - day) < 3 * 86_400 for day in _RESET_DAYS):
            unset += [path for _, path in season]
    return timings | dict.fromkeys(unset, Timing([], _UNSET))
