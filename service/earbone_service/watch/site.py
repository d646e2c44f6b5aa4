"""One watched site, from its stream to its stored scores and its alerts."""

import hashlib
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from earbone.detection.events import find_events
from earbone.predictor import Predictor
from earbone.progress import say
from earbone.scans.database import ScanDatabase
from earbone.scoring.windows import ScoredWindows
from earbone_service.live import reports
from earbone_service.live.receiver import StreamClock
from earbone_service.live.stretches import Follower
from earbone_service.review.excerpt import context_of
from earbone_service.storage.clips import ClipStore, time_in
from earbone_service.storage.reviews import Reviews
from earbone_service.watch.alerts import Alert, Alerter, HeardEvent, StateAlert
from earbone_service.watch.config import SiteConfig
from earbone_service.watch.keeping import Chunk, ClipCutter
from earbone_service.watch.outbox import Outbox
from earbone_service.watch.state import SiteState

_SAVE_EVERY_S = 10
_LOOK_EVERY_S = 1


class Site(Follower):
    def __init__(self, name: str, config: SiteConfig, predictor: Predictor, scan: ScanDatabase, outbox: Outbox) -> None:
        super().__init__(predictor, config.dead_after_s)
        self.name = name
        self.config = config
        self.target = predictor.require_events()
        self.reviews = Reviews(scan.folder, self.target.positives[0])
        self.state = SiteState.model_validate(scan.settings.get("watch", {}))
        self.state.has_ended &= self.state.position is None  # a playlist may go on, but a file would be heard twice
        source_digest = hashlib.sha256(config.source.rpartition("@")[2].partition("?")[0].encode()).hexdigest()[:16]
        if self.state.source_digest != source_digest:
            self.state = self.state.model_copy(
                update={"source_digest": source_digest, "position": None, "has_ended": False}
            )
        self.is_dead = self.state.dead_reason is not None
        self.new_from = self.state.scored_until + 2 * predictor.manifest.model.embedder.grid.step_s
        self.failure: str | None = None
        self.analysed_s = 0
        """Since this process began."""
        self.changes = 0
        """How often its scores or its labels have been written."""
        self._scan = scan
        self._outbox = outbox
        self._embedder = predictor.manifest.model.embedder
        self._alerter = Alerter(name, config, predictor.manifest.version, self.state.memory)
        self._clips = ClipStore(scan.folder)
        self._cutter = self._new_cutter()
        self._chunks: list[Chunk] = []
        """Those with windows that are not stored yet. Only the last can grow."""
        self._can_grow = False
        self._saved_at = self._looked_at = 0.0
        self._is_behind = bool(self.state.unsent)

    @property
    def folder(self) -> Path:
        return self._scan.folder

    def on_stretch(self, clock: StreamClock) -> None:
        self._can_grow = False
        self._cutter = self._new_cutter()

    def on_scored(self, scored: ScoredWindows, clock: StreamClock) -> None:
        grid = self._embedder.grid
        start_s = scored.start_s.item(0)
        start = clock.at(start_s)
        if not (self._can_grow and self._chunks[-1].takes(start, start_s)):
            self._chunks.append(Chunk(start, start_s, grid, self.target))
            self._can_grow = True
        self._chunks[-1].add(scored)

        origin = start - start_s
        track = scored.track(self.target)
        parts = find_events(track, self.target)
        clips = self._cutter.cut(scored.run, [(part.start_s, part.end_s) for part in parts], origin)
        for part, clip in zip(parts, clips, strict=True):
            times = {"start_s": origin + part.start_s, "end_s": origin + part.end_s}
            self._alerter.hear(HeardEvent(**(dict(part) | times), clip=clip))
        self.analysed_s += self.state.count(track, origin, grid.step_s)
        # After a restart, the windows that follow need the audio before them.
        self.state.position = clock.position_before(scored.start_s.item(-1) - context_of(self._embedder).before_s)
        self._is_behind = True
        self._settle(self._due_alerts(self.state.scored_until), is_urgent=bool(parts))

    def on_state(self, report: reports.Gap | reports.Dead | reports.Recovered) -> None:
        if isinstance(report, reports.Gap):
            return
        reason = self.state.dead_reason = report.reason if isinstance(report, reports.Dead) else None
        say(f"{self.name} is not heard: {reason}" if reason else f"{self.name} is heard again.")
        self._settle([StateAlert(type=report.type, site=self.name, time=report.time, reason=reason)])

    def on_break(self, reason: str | None) -> None:
        self._settle([], is_urgent=self._is_behind)

    def on_wait(self) -> None:
        """A bout ends by our own clock while its stream is dead."""
        if time.monotonic() - self._looked_at > _LOOK_EVERY_S:
            silent_s = time.time() - self.last_arrival if self.is_dead or self.state.has_ended else 0
            self._settle(self._due_alerts(self.state.scored_until + silent_s))

    def end(self) -> None:
        self.state.has_ended = True
        self._settle(self._due_alerts(self.state.scored_until + self._embedder.grid.window_s + 1), is_urgent=True)

    def _new_cutter(self) -> ClipCutter:
        return ClipCutter(self._clips, context_of(self._embedder), self.config.clips_mib * 2**20)

    def _due_alerts(self, heard_until: float) -> Sequence[Alert]:
        confirmed = []
        if time.monotonic() - self._looked_at > _LOOK_EVERY_S:
            self._looked_at = time.monotonic()
            if self.state.memory.bouts and self.config.confirm:
                items = [label.item for label in self.reviews.labels() if label.verdict == "yes"]
                confirmed = [(one.reviewed_class, time_in(one.path) + (one.start_s + one.end_s) / 2) for one in items]
        return self._alerter.alerts(heard_until, confirmed)

    def _settle(self, alerts: Sequence[Alert], *, is_urgent: bool = False) -> None:
        """An alert is committed with the state that made it before it is sent, so a kill cannot give it a second id."""
        self.state.unsent += [alert.model_dump_json() for alert in alerts]
        is_due = self._is_behind and time.monotonic() - self._saved_at > _SAVE_EVERY_S
        if not (alerts or is_urgent or is_due):
            return
        self._saved_at = time.monotonic()
        try:
            for chunk in self._chunks:
                chunk.store(self._scan)
            self._scan.put_settings(watch=self.state.model_dump(mode="json"))
            self._scan.commit()
            self._chunks = self._chunks[-1:] if self._can_grow else []
            self._is_behind = False
            self.failure = None
            self.changes += 1
        except sqlite3.Error as error:
            if self.failure is None:
                say(f"{self.name}: cannot store its scores, and holds them meanwhile: {error}")
            self.failure = f"its scores cannot be stored: {error}"
            self._is_behind = True
        for body in self.state.unsent:
            self._outbox.put(body)
        self.state.unsent = []
