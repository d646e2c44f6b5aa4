"""The dashboard's routes: each site's state, its recent events to hear and to judge, health and metrics."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, FastAPI, Query, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel

from earbone.errors import NotFoundError
from earbone_service.access import Access
from earbone_service.http_errors import answer_errors
from earbone_service.pages.files import add_page
from earbone_service.results.scan_result import ScanResult
from earbone_service.review.excerpt import excerpt_of
from earbone_service.review.items import event_item
from earbone_service.review.shown import ShownItem
from earbone_service.storage.clips import time_in, time_name
from earbone_service.storage.reviews import Item, Verdict
from earbone_service.watch.keeping import LONGEST_CHUNK_S
from earbone_service.watch.outbox import Outbox
from earbone_service.watch.site import Site
from earbone_service.watch.state import BIN_S, BINS_OF_A_DAY

Moment = Annotated[float, Query(ge=0, lt=2**33, description="A timestamp within the event.")]

_SHOWN_EVENTS = 20


class ShownEvent(BaseModel):
    start: float
    end: float
    score: float
    label: str
    verdict: Verdict | None


class ShownSite(BaseModel):
    name: str
    state: Literal["starting", "listening", "dead", "ended", "failing"]
    reason: str | None
    heard_until: float | None
    thresholds: dict[str, float]
    day_end: float
    day: list[tuple[float, float] | None]
    """For each ten minutes, the best score and the share that was analysed."""
    events: list[ShownEvent]
    """From the newest."""


class Overview(BaseModel):
    sites: list[ShownSite]
    alerts_waiting: int
    alerts_failure: str | None


def _shown(site: Site) -> ShownSite:
    state = site.state
    labels = [(time_in(label.item.path), label) for label in site.reviews.labels()[-10 * _SHOWN_EVENTS :]]
    events = []
    for event in reversed(state.memory.events[-_SHOWN_EVENTS:]):
        verdict = None
        for origin, label in labels:
            item = label.item
            if (
                item.reviewed_class == event.label
                and event.start_s <= origin + (item.start_s + item.end_s) / 2 <= event.end_s
            ):
                verdict = label.verdict
        events.append(
            ShownEvent(start=event.start_s, end=event.end_s, score=event.score, label=event.label, verdict=verdict)
        )
    end = int(max(time.time(), state.scored_until) // BIN_S) + 1
    bins = map(state.day.get, range(end - BINS_OF_A_DAY, end))
    return ShownSite(
        name=site.name,
        state=_state_of(site),
        reason=site.failure or state.dead_reason,
        heard_until=state.scored_until or None,
        thresholds=site.target.class_thresholds,
        day_end=end * BIN_S,
        day=[one and (one[0], min(1, one[1] / BIN_S)) for one in bins],
        events=events,
    )


def _state_of(site: Site) -> Literal["starting", "listening", "dead", "ended", "failing"]:
    if site.failure:
        return "failing"
    if site.state.has_ended:
        return "ended"
    if site.is_dead:
        return "dead"
    return "listening" if site.analysed_s else "starting"


class _Metrics(Collector):
    def __init__(self, sites: Mapping[str, Site], outbox: Outbox) -> None:
        self._sites = sites
        self._outbox = outbox

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("earbone_site_up", "1 while a site is heard and stored.", labels=["site"])
        heard = GaugeMetricFamily("earbone_site_heard_until_seconds", "Its latest audio's time.", labels=["site"])
        audio = CounterMetricFamily("earbone_site_audio_seconds", "Audio analysed.", labels=["site"])
        for name, site in self._sites.items():
            up.add_metric([name], _state_of(site) == "listening")
            heard.add_metric([name], site.state.scored_until)
            audio.add_metric([name], site.analysed_s)
        yield from (up, heard, audio)
        yield GaugeMetricFamily("earbone_alerts_waiting", "In the outbox.", self._outbox.waiting())


def create_app(sites: Mapping[str, Site], outbox: Outbox, access: Access, models: Path) -> FastAPI:
    def require_access(request: Request) -> None:
        access.check(request)

    def event_at(name: str, label: str, moment: float) -> tuple[ScanResult, int, Item]:
        """Only the hour before it is surveyed, however long the site has been watched."""
        if name in sites:
            result = ScanResult.read(sites[name].folder, models, time_name(moment - 3 * LONGEST_CHUNK_S))
            for number, event in enumerate(result.survey.events):
                if event.label == label and event.start <= moment <= event.end:
                    return result, number, event_item(event, result)
        raise NotFoundError("no_such_item", "There is no such event. Reload the page.")

    app = FastAPI(openapi_url=None)
    guarded = APIRouter(dependencies=[Depends(require_access)])
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Metrics(sites, outbox))

    @app.get("/health")
    def health() -> JSONResponse:
        """A dead hydrophone is not this process's fault, and restarting it would not help."""
        is_failing = any(site.failure for site in sites.values())
        return JSONResponse({"status": "failing" if is_failing else "ok"}, 503 if is_failing else 200)

    @guarded.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @guarded.get("/api/sites")
    def overview() -> Overview:
        shown = [_shown(site) for site in sites.values()]
        return Overview(sites=shown, alerts_waiting=outbox.waiting(), alerts_failure=outbox.failure)

    @guarded.get("/api/sites/{name}/event")
    def show(name: str, label: str, moment: Moment) -> ShownItem:
        result, _, item = event_at(name, label, moment)
        return ShownItem.with_sound(item, result, excerpt_of(item, result))

    @guarded.post("/api/sites/{name}/event")
    def judge(name: str, label: str, moment: Moment, verdict: Annotated[Verdict, Body(embed=True)]) -> None:
        result, number, item = event_at(name, label, moment)
        reviews = result.reviews
        reviews.create()
        if earlier := result.verdicts().of_events.get(number):
            reviews.change(earlier.id, verdict, earlier.tag)
        else:
            excerpt = excerpt_of(item, result)
            reviews.add(item, verdict, "", excerpt.flac, excerpt.start_s)
        sites[name].changes += 1

    app.include_router(guarded)
    add_page(app, "watch.html")
    answer_errors(app)
    return app
