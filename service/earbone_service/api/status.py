"""The routes that describe the service: health, readiness, models and metrics."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from earbone.errors import EarboneError
from earbone_service.api.catalogue import Catalogue, TaskInfo, describe_all, describe_task
from earbone_service.api.predict import TaskPath, VersionQuery
from earbone_service.api.state import CurrentService
from earbone_service.http_errors import RequestError, documented

public = APIRouter()
guarded = APIRouter(responses=documented(401, 403))


class Liveness(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ready"] = "ready"
    tasks: dict[str, str] = Field(description="The version in use.", examples=[{"orca": "20270104-5be1c07d"}])


@public.get("/health", summary="Is the service alive?")
async def health() -> Liveness:
    return Liveness()


@public.get("/ready", summary="Are its bundles loaded and verified?", responses=documented(503))
def ready(service: CurrentService) -> Readiness:
    versions = {}
    for task in dict.fromkeys([*service.registry.tasks(), *service.settings.required_tasks]):
        try:
            versions[task] = service.registry.active(task).manifest.version
        except EarboneError as error:
            if task in service.first_tasks:
                raise RequestError(503, error.code, error.message) from error
    return Readiness(tasks=versions)


@guarded.get("/models", summary="Every task and its versions", responses=documented(503))
def models(service: CurrentService) -> Catalogue:
    return describe_all(service.registry)


@guarded.get("/models/{task}", summary="A task's subsystems, metrics and terms", responses=documented(404, 422, 503))
def model(service: CurrentService, task: TaskPath, version: VersionQuery = None) -> TaskInfo:
    return describe_task(service.registry, task, version)


@guarded.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
async def metrics(service: CurrentService) -> Response:
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
