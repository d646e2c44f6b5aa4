"""Builds the application and runs it."""

import logging
from pathlib import Path

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

import earbone
from earbone.bundle.store import Store
from earbone_service.api import held, page, predict, status, stream
from earbone_service.api.observe import JsonLines, Metrics, Observe
from earbone_service.api.registry import Registry
from earbone_service.api.settings import Settings
from earbone_service.api.state import KEY_GUARDS, Service
from earbone_service.api.workers import Workers
from earbone_service.http_errors import answer_errors
from earbone_service.pages.files import add_page
from earbone_service.pages.held import Leases


def create_app(store: Store, settings: Settings) -> FastAPI:
    registry, workers, metrics = Registry(store), Workers(settings.workers, settings.queue), Metrics()
    streams = CapacityLimiter(settings.max_streams)
    metrics.admitted.set_function(lambda: workers.admitted)
    metrics.streams.set_function(lambda: streams.borrowed_tokens)
    app = FastAPIOffline(  # whose /docs needs no internet
        title="Earbone",
        version=earbone.__version__,
        summary="Scores audio for orca activity, a cold or sleepiness.",
        redoc_url=None,
    )
    leases = Leases(settings.max_held_bytes)
    app.state.service = Service(settings, registry, workers, streams, metrics, leases, registry.load_all())
    guards = KEY_GUARDS if settings.api_key else []
    app.include_router(predict.router, dependencies=guards)
    app.include_router(status.guarded, dependencies=guards)
    app.include_router(page.router, dependencies=guards)
    app.include_router(held.router)
    app.include_router(stream.router)
    app.include_router(status.public)
    add_page(app, "score.html")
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
        create_app(Store(models), settings),
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        ws_max_size=2**22,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=settings.shutdown_timeout_s,
    )
