"""A site's own days and hours, and its sun."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from math import remainder
from typing import NamedTuple

import numpy as np
from astral import Observer, sun
from numpy.typing import NDArray

from earbone.errors import ParameterError

_QUARTER_HOUR = 15  # every zone's offset, and every change of one, falls on these
_EPOCH = date(1970, 1, 1)
_SOME_DAY = datetime(2020, 1, 1, tzinfo=UTC)
_NEAR_H = 2.5  # between a zone and the sun
_FAR_H = 5


class Position(NamedTuple):
    latitude: float
    longitude: float

    @classmethod
    def parse(cls, text: str) -> "Position":
        try:
            latitude, longitude = map(float, text.replace("\u2212", "-").split(","))
        except ValueError:
            latitude = longitude = np.nan
        if not (abs(latitude) <= 90 and abs(longitude) <= 180):
            remedy = "Give degrees north and east, as in 48.56,-123.17."
            raise ParameterError("invalid_parameter", f"'{text}' is no position. {remedy}")
        return cls(latitude, longitude)

    def check_sign(self, zone: tzinfo) -> None:
        """Charts say 123 W, and people leave the minus out. UTC is kept everywhere, so it tells nothing."""
        lead_h = (_SOME_DAY.astimezone(zone).utcoffset() or timedelta()) / timedelta(hours=1)
        as_given_h, mirrored_h = (abs(remainder(lead_h - sign * self.longitude / 15, 24)) for sign in (1, -1))
        if lead_h and as_given_h > _FAR_H and mirrored_h < _NEAR_H:
            cause = f"The longitude {self.longitude:g} is far from the zone {zone}."
            raise ParameterError("invalid_parameter", f"{cause} West is negative: did you mean {-self.longitude:g}?")


def offsets_minutes(minutes: NDArray[np.int64], zone: tzinfo) -> NDArray[np.int64]:
    """The zone's lead over UTC, at minutes that are counted from the Unix epoch."""

    def offset(minute: int) -> int:
        return (datetime.fromtimestamp(60 * minute, zone).utcoffset() or timedelta()) // timedelta(minutes=1)

    quarters, places = np.unique(minutes // _QUARTER_HOUR, return_inverse=True)
    return np.array([offset(quarter * _QUARTER_HOUR) for quarter in quarters.tolist()], np.int64)[places]


def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


def sunrise_and_sunset(day: date, position: Position, zone: tzinfo) -> list[datetime | None]:
    """None where the sun does not rise or set that day."""
    times: list[datetime | None] = []
    for moment in (sun.sunrise, sun.sunset):
        try:
            times.append(moment(Observer(*position), day, zone))
        except ValueError:
            times.append(None)
    return times
