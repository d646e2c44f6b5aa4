"""When each segment of an HLS stream began."""

import math
from bisect import bisect_right
from collections import deque

from earbone_service.formats.hls import Segment
from earbone_service.live.connection import Position
from earbone_service.live.playlists import Loaded

_WATCHED_S = 300
_SLEW = 0.001


class SegmentClock:
    """Times are those that the playlist states. Failing those, they follow its durations.

    They then start from our own clock at the playlist's end, and are drawn back to it only if they stray for minutes.
    """

    def __init__(self) -> None:
        self._lags_s: deque[tuple[float, float]] = deque()
        """When the playlist grew, and how far its end was then behind our clock."""

    def start_of(self, segment: Segment, loaded: Loaded, expected: Position | None) -> float:
        """`expected` is the segment after the last one that was heard."""
        if loaded.times:
            index = max(0, bisect_right(loaded.times, segment.start_s, key=lambda pair: pair[0]) - 1)
            start_s, timestamp = loaded.times[index]
            return timestamp + segment.start_s - start_s
        segments = loaded.playlist.segments
        length_s = segments[-1].start_s + segments[-1].duration_s
        by_our_clock = loaded.at - (length_s - segment.start_s)
        if expected is None:
            return by_our_clock
        if segment.number < expected.number:  # the stream began again
            self._lags_s.clear()
            return max(by_our_clock, expected.timestamp)

        unlisted = segments[0].number - expected.number
        since_s = -unlisted * length_s / len(segments) if unlisted > 0 else segments[-unlisted].start_s
        start = expected.timestamp + segment.start_s - since_s
        if unlisted > 0 and not loaded.playlist.has_ended and by_our_clock - start > _WATCHED_S:
            return by_our_clock  # it stood still, or began again, while we were away
        if segment is segments[-1] and not loaded.playlist.has_ended:
            start += self._correction(loaded.at, by_our_clock - start, segment, loaded.playlist.target_s)
        return start

    def _correction(self, now: float, lag_s: float, segment: Segment, target_s: float) -> float:
        self._lags_s.append((now, lag_s))
        if now - self._lags_s[0][0] < _WATCHED_S:
            return 0
        least_s = min(lag_s for _, lag_s in self._lags_s)
        self._lags_s.popleft()
        if least_s > 3 * target_s:  # the recorder stood still, and did not say so
            self._lags_s.clear()
            return least_s
        return 0 if 0 <= least_s <= 2 * target_s else math.copysign(_SLEW * segment.duration_s, least_s)
