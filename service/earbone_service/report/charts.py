"""A season's charts, as one image."""

import io
from typing import Literal

import matplotlib as mpl
import numpy as np
from matplotlib import colors, dates, patches
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbone.parts import Doubles
from earbone_service.report.local_time import date_of, sunrise_and_sunset
from earbone_service.report.season import RANKS, Periods, Season
from earbone_service.report.tables import listed_days

_CONFIRMED, _UNREVIEWED, _NOT_MONITORED, _SUN = "#0b4a66", "#f2a33c", "#d5dadd", "#b3262d"
_BY_RANK = colors.ListedColormap(["white", "white", _UNREVIEWED, _CONFIRMED])
_STYLE = {"font.size": 9, "svg.fonttype": "none", "axes.titlesize": 10, "axes.titlelocation": "left"}
_POSITIVE = "% of monitored minutes"
_MOST_SUN_DAYS = 120


def season_chart(season: Season) -> bytes:
    """SVG. Days run along the left-hand panels, which share their axis."""
    days = listed_days(season)
    image = io.BytesIO()
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((11, 7.6))
        layout = {"left": 0.06, "right": 0.98, "top": 0.95, "bottom": 0.04, "hspace": 0.3, "wspace": 0.1}
        panels = figure.subplots(3, 2, width_ratios=[4, 1], height_ratios=[2, 3, 2], gridspec_kw=layout)
        (daily, legend), (by_hour, diel), (levels, scale) = panels
        _daily(daily, season, days)
        _by_hour(
            by_hour, _on_grid(season, days, season.hours.ranks), days, cmap=_BY_RANK, vmin=0, vmax=max(RANKS.values())
        )
        by_hour.set_title(f"Each hour ({season.site.zone})")
        _diel(diel, season.diel)
        _sun(by_hour, season, days)
        _levels(levels, scale, season, days)
        _legend(legend, has_sun=season.site.position is not None)
        for axes in (daily, by_hour, levels):
            axes.set_xlim(days.start, days.stop)  # Matplotlib counts days from the Unix epoch too
            axes.xaxis.set_major_locator(dates.DayLocator(interval=1 + (len(days) - 1) // 7))
            axes.xaxis.set_major_formatter(dates.DateFormatter("%Y-%m-%d"))
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()


def _stacked(axes: Axes, periods: Periods, edges: range, orientation: Literal["vertical", "horizontal"]) -> float:
    """Confirmed, with unreviewed on top of it. Returns the highest."""
    shares = np.full((2, len(edges)), np.nan)
    listed = periods.keys >= edges.start
    for row, minutes in zip(shares, (periods.confirmed_minutes, periods.unreviewed_minutes), strict=True):
        row[periods.keys[listed] - edges.start] = periods.percent(minutes)[listed]
    highest = max(1.0, 1.05 * np.nanmax(shares.sum(axis=0)))
    layers = {_NOT_MONITORED: highest * np.isnan(shares[0]), _UNREVIEWED: shares.sum(axis=0), _CONFIRMED: shares[0]}
    for colour, tops in layers.items():
        steps = np.nan_to_num(tops), np.r_[edges, edges.stop]
        # `Axes.stairs` would also work out the limits, which is slow.
        axes.add_artist(patches.StepPatch(*steps, orientation=orientation, color=colour, linewidth=0))
    return float(highest)


def _daily(axes: Axes, season: Season, days: range) -> None:
    highest = _stacked(axes, season.days, days, "vertical")
    axes.set(title="Detection-positive minutes of each day", ylabel=_POSITIVE, ylim=(0, highest))


def _diel(axes: Axes, periods: Periods) -> None:
    highest = _stacked(axes, periods, range(24), "horizontal")
    axes.set(title="By hour of day (% of minutes)", xlim=(0, highest), ylim=(0, 24), yticks=range(0, 25, 6))


def _on_grid(season: Season, days: range, by_hour: np.ndarray) -> Doubles:
    """(24, days). NaN where nothing was monitored."""
    day, hour = np.divmod(season.local_minutes[season.hours.first_minute] // 60, 24)
    listed = day >= days.start
    grid = np.full((24, len(days)), np.nan)
    np.fmax.at(grid, (hour[listed], day[listed] - days.start), by_hour[listed])
    return grid


def _by_hour(axes: Axes, grid: Doubles, days: range, **style: object) -> None:
    extent = (days.start, days.stop, 0, 24)
    axes.imshow(grid, aspect="auto", origin="lower", extent=extent, interpolation="none", **style)  # type: ignore[arg-type]
    axes.set(ylabel="Hour", yticks=range(0, 25, 6), ylim=(0, 24), facecolor=_NOT_MONITORED)


def _sun(axes: Axes, season: Season, days: range) -> None:
    site = season.site
    if site.position is None:
        return
    drawn = [*days[:: 1 + len(days) // _MOST_SUN_DAYS], days.stop]
    times = [sunrise_and_sunset(date_of(day), site.position, site.zone) for day in drawn]
    hours = np.array([[time.hour + time.minute / 60 if time else np.nan for time in pair] for pair in times])
    hours[1:][np.abs(np.diff(hours, axis=0)) > 12] = np.nan  # it passes midnight
    axes.plot(drawn, hours, color=_SUN, lw=1.2)


def _levels(axes: Axes, scale: Axes, season: Season, days: range) -> None:
    _by_hour(axes, _on_grid(season, days, season.hours.levels_db), days, cmap="viridis")
    axes.set_title("Background level of each hour")
    scale.set_axis_off()
    if not np.isnan(season.hours.levels_db).all():
        axes.figure.colorbar(axes.images[0], cax=scale.inset_axes((0, 0, 0.08, 1)), label="dB re full scale")


def _legend(axes: Axes, *, has_sun: bool) -> None:
    keys = {
        "Confirmed": _CONFIRMED,
        "Not reviewed": _UNREVIEWED,
        "None, or rejected": "white",
        "Not monitored": _NOT_MONITORED,
    }
    if has_sun:
        keys["Sunrise and sunset"] = _SUN
    handles = [patches.Patch(facecolor=colour, edgecolor="#55686f", label=name) for name, colour in keys.items()]
    axes.legend(handles=handles, loc="center left", frameon=False, borderaxespad=0)
    axes.set_axis_off()
