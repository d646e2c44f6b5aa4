"""Presence as a picture: day against hour, with a panel for each site and class."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from matplotlib import colors, dates, patches
from matplotlib.figure import Figure
from numpy.typing import NDArray

from earbone_service.formats.names import printable
from earbone_service.results.presence import Presence

_MOST_DAYS = 20 * 366
_MOST_PANELS = 40
_NOT_MONITORED, _NO_EVENTS = "#c9ced1", "white"
_SHADES = colors.LinearSegmentedColormap.from_list("presence", ["#9bd3ea", "#05304a"]).with_extremes(under=_NO_EVENTS)


def plot_presence(sites: Sequence[Presence], path: Path) -> None:
    last_day = max(max(site.analysed_s) for site in sites) // 24
    first_day = min(min(site.analysed_s) for site in sites) // 24
    days = range(max(first_day, last_day - _MOST_DAYS), last_day + 1)
    extent = (_date_number(days.start), _date_number(days.stop), 0, 24)
    panels = [(site, label) for site in sites for label in site.hours][:_MOST_PANELS]
    figure = Figure((9, 1.5 + 3 * len(panels) ** 0.8), layout="constrained")
    for axes, (site, label) in zip(figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True):
        percentages = _percentages(site, label, days)
        norm = colors.Normalize(1e-6, max(1, np.nanmax(percentages)))
        image = axes.imshow(
            percentages.T, _SHADES, norm, aspect="auto", origin="lower", extent=extent, interpolation="nearest"
        )
        axes.set(ylabel="Hour (UTC)", yticks=range(0, 25, 3), facecolor=_NOT_MONITORED)
        axes.set_title(printable(f"{site.site} {label}".strip()), loc="left", parse_math=False)
        axes.xaxis.set_major_locator(dates.DayLocator(interval=1 + (len(days) - 1) // 7))
        axes.xaxis.set_major_formatter(dates.DateFormatter("%Y-%m-%d"))
        figure.colorbar(image, label="% of analysed time in events")
    keys = [
        patches.Patch(facecolor=_NOT_MONITORED, edgecolor="black", label="Not monitored"),
        patches.Patch(facecolor=_NO_EVENTS, edgecolor="black", label="No events, or all rejected"),
    ]
    figure.legend(handles=keys, loc="outside upper left", ncols=2, frameon=False)
    figure.savefig(path, format="png", dpi=130)


def _percentages(presence: Presence, label: str, days: range) -> NDArray[np.float64]:
    """(days, 24): the share of each hour's analysed time in calls that were not rejected. NaN if there was none."""
    percentages = np.full((len(days), 24), np.nan)
    for hour, analysed_s in presence.analysed_s.items():
        day, hour_of_day = divmod(hour, 24)
        if day in days:
            own = presence.hours[label].get(hour)
            event_s = own.seconds["confirmed"] + own.seconds["unreviewed"] if own else 0
            percentages[day - days.start, hour_of_day] = min(100, 100 * event_s / analysed_s)
    return percentages


def _date_number(day: int) -> float:
    return float(dates.date2num(datetime.fromtimestamp(day * 86_400, UTC)))
