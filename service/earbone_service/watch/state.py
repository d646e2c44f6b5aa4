"""What a site remembers. It is committed with the site's scores, so the two always agree."""

import math

import numpy as np
from pydantic import BaseModel

from earbone.detection.track import Track
from earbone_service.live.connection import Position
from earbone_service.watch.alerts import Memory

BIN_S = 600
BINS_OF_A_DAY = 144


class SiteState(BaseModel):
    source_digest: str = ""
    position: Position | None = None
    has_ended: bool = False
    scored_until: float = 0
    """The start of the latest window."""
    dead_reason: str | None = None
    memory: Memory = Memory()
    unsent: list[str] = []
    """Alerts on their way to the outbox."""
    day: dict[int, tuple[float, int]] = {}
    """For each ten minutes of the last day, the best score and the seconds that were analysed."""

    def count(self, track: Track, origin: float, step_s: int) -> int:
        """Adds the windows that are new, and returns their analysed seconds."""
        analysed_s = 0
        for start_s, score in zip(track.start_s.tolist(), np.max(track.scores, axis=1).tolist(), strict=True):
            start = origin + start_s
            if start > self.scored_until + step_s / 2:
                self.scored_until = start
                if not math.isnan(score):
                    best, seconds = self.day.get(int(start // BIN_S), (0, 0))
                    self.day[int(start // BIN_S)] = max(best, score), seconds + step_s
                    analysed_s += step_s
        for number in list(self.day)[:-BINS_OF_A_DAY]:
            del self.day[number]
        return analysed_s
