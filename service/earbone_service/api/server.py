"""Builds the application and runs it."""

import logging
from pathlib import Path

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

import earbone
from earbone.bundle.store import Store
from earbone_service.access import Access
from earbone_service.api import held, page, predict, status, stream
from earbone_service.api.connections import impatient_protocol
from earbone_service.api.observe import JsonLines, Metrics, Observe
from earbone_service.api.places import Places
from earbone_service.api.processes import Processes
from earbone_service.api.registry import Registry
from earbone_service.api.settings import Settings
from earbone_service.api.state import GUARD, KEY_SCHEMES, Service
from earbone_service.api.workers import Workers
from earbone_service.http_errors import answer_errors
from earbone_service.pages.files import add_page
from earbone_service.pages.held import Leases


def create_app(store: Store, settings: Settings, host: str = "127.0.0.1") -> FastAPI:
    registry = Registry(store)
    places = Places(settings.workers + settings.queue)
    streams = CapacityLimiter(settings.max_streams)
    metrics = Metrics()
    metrics.admitted.set_function(lambda: len(places.taken))
    metrics.streams.set_function(lambda: streams.borrowed_tokens)
    app = FastAPIOffline(  # whose /docs needs no internet
        title="Earbone",
        version=earbone.__version__,
        summary="Scores audio for orca activity, a cold or sleepiness.",
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = Service(
        settings=settings,
        access=Access(settings.api_key, host, settings.allowed_origins),
        registry=registry,
        workers=Workers(settings.workers),
        processes=Processes(store, settings.limits, settings.workers),
        places=places,
        streams=streams,
        metrics=metrics,
        leases=Leases(settings.max_held_bytes),
        first_tasks=[*registry.load_all(), *settings.required_tasks],
    )
    guards = [GUARD, *(KEY_SCHEMES if settings.api_key else [])]
    app.include_router(predict.router, dependencies=guards)
    app.include_router(status.guarded, dependencies=guards)
    app.include_router(page.router, dependencies=guards)
    app.include_router(held.router)
    app.include_router(stream.router)
    app.include_router(status.public)
    add_page(app, "score.html")
    if settings.allowed_origins:
        exposed = ["Retry-After", "X-Earbone-Notices", "X-Request-ID"]
        cors = {"allow_methods": ["GET", "POST"], "allow_headers": ["*"], "expose_headers": exposed}
        app.add_middleware(CORSMiddleware, allow_origins=settings.allowed_origins, **cors)  # type: ignore[arg-type]
    app.add_middleware(Observe, metrics=metrics)
    answer_errors(app)
    return app


def run_server(host: str, port: int, models: Path) -> None:
    settings = Settings.from_environment()
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    uvicorn.run(
        create_app(Store(models), settings, host),
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        http=impatient_protocol(settings.upload_timeout_s),
        ws="websockets-sansio",  # it holds one message at a time
        ws_max_size=2**22,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=settings.shutdown_timeout_s,
    )
