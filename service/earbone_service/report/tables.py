"""The report's tables. Each function gives a season's rows, by column."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime

from earbone_service.report.local_time import date_of, sunrise_and_sunset
from earbone_service.report.season import RANKS, Periods, Season
from earbone_service.timeline.clock import iso

Row = dict[str, object]

_STATUSES = {0: "none", **{rank: standing for standing, rank in RANKS.items()}}
_LONGEST_LISTED_DAYS = 20 * 366


def summary(season: Season) -> Iterator[Row]:
    site = season.site
    manifest = site.result.manifest
    precision = season.precision
    events = precision.whole
    row: Row = {
        "first_day": date_of(season.days.keys.item(0)),
        "last_day": date_of(season.days.keys.item(-1)),
        "timezone": str(site.zone),
        "analysed_hours": round(season.days.analysed_s.sum() / 3600, 4),
        "events": events.events,
        "confirmed": events.confirmed,
        "rejected": events.rejected,
        "unreviewed": events.events - events.judged,
        "confirmed_unflagged": len(season.calls) - events.events,
    }
    for name, periods in (("minutes", season.minutes), ("hours", season.hours), ("days", season.days)):
        row[f"monitored_{name}"] = len(periods.keys)
        for standing in ("confirmed", "unreviewed"):
            count = periods.count(standing)
            row[f"{standing}_{name}"] = count
            row[f"{standing}_{name}_percent"] = round(100 * count / len(periods.keys), 3)
    low, high = (round(edge, 4) if events.judged else None for edge in precision.interval)
    yield row | {
        "encounters": len(season.encounters),
        "confirmed_encounters": sum(bool(encounter.standings["confirmed"]) for encounter in season.encounters),
        "precision": None if precision.estimate is None else round(precision.estimate, 4),
        "precision_low": low,
        "precision_high": high,
        "task": manifest.task,
        "version": manifest.version,
        "threshold": site.result.target.class_thresholds[season.label],
        "bout_gap_s": round(site.result.bout_gap_s(site.line)),
    }


def _cells(periods: Periods) -> Iterator[Row]:
    columns = {
        "analysed_s": periods.analysed_s.round(1),
        "monitored_minutes": periods.minutes,
        "confirmed_minutes": periods.confirmed_minutes,
        "unreviewed_minutes": periods.unreviewed_minutes,
        "confirmed_percent": periods.percent(periods.confirmed_minutes).round(3),
        "unreviewed_percent": periods.percent(periods.unreviewed_minutes).round(3),
    }
    others = zip(periods.ranks.tolist(), periods.levels_db.round(1).tolist(), strict=True)
    for (rank, level_db), *cells in zip(others, *(column.tolist() for column in columns.values()), strict=True):
        row: Row = dict(zip(columns, cells, strict=True))
        yield row | {"status": _STATUSES[rank], "level_db": None if math.isnan(level_db) else level_db}


def listed_days(season: Season) -> range:
    last = season.days.keys.item(-1)
    return range(max(season.days.keys.item(0), last - _LONGEST_LISTED_DAYS), last + 1)


def days(season: Season) -> Iterator[Row]:
    """A day that was not monitored has no count, which is not a count of 0."""
    site = season.site
    by_day = dict(zip(season.days.keys.tolist(), _cells(season.days), strict=True))
    blank: Row = dict.fromkeys(next(iter(by_day.values()))) | {"analysed_s": 0, "monitored_minutes": 0}
    for day in sorted({*listed_days(season), *by_day}):
        times = sunrise_and_sunset(date_of(day), site.position, site.zone) if site.position else [None, None]
        sunrise, sunset = (time and f"{time:%H:%M}" for time in times)
        yield {"day": date_of(day), **by_day.get(day, blank), "sunrise": sunrise, "sunset": sunset}


def hours(season: Season) -> Iterator[Row]:
    for minute, cells in zip(season.hours.keys.tolist(), _cells(season.hours), strict=True):
        yield {"hour_local": _local(season, 60 * minute), "hour_utc": iso(60 * minute), **cells}


def diel(season: Season) -> Iterator[Row]:
    for hour, cells in zip(season.diel.keys.tolist(), _cells(season.diel), strict=True):
        yield {"hour_of_day": hour, **cells}


def encounters(season: Season) -> Iterator[Row]:
    for _, _, bout, standings in season.encounters:
        yield {
            "start_local": _local(season, bout.first.start_s),
            "end_local": _local(season, bout.end_s),
            "start_utc": iso(bout.first.start_s),
            "end_utc": iso(bout.end_s),
            "duration_s": round(bout.end_s - bout.first.start_s, 3),
            "confirmed": standings["confirmed"],
            "unreviewed": standings["unreviewed"],
            "score": bout.score or None,
        }


def _local(season: Season, timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, season.site.zone).isoformat(timespec="seconds")


TABLES: dict[str, Callable[[Season], Iterator[Row]]] = {
    "sites": summary,
    "days": days,
    "hours": hours,
    "diel": diel,
    "encounters": encounters,
}
