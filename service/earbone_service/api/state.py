"""What the routes share, and the API key that guards them."""

from dataclasses import dataclass
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from earbone_service.access import Access
from earbone_service.api.observe import Metrics
from earbone_service.api.places import Places
from earbone_service.api.processes import Processes
from earbone_service.api.registry import Registry
from earbone_service.api.settings import Settings
from earbone_service.api.workers import Workers
from earbone_service.pages.held import Leases


@dataclass(frozen=True)
class Service:
    settings: Settings
    access: Access
    registry: Registry
    workers: Workers
    processes: Processes
    places: Places
    streams: CapacityLimiter
    metrics: Metrics
    leases: Leases
    first_tasks: list[str]
    """Those that were there at the start, or that the settings require. Readiness depends on them."""


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]


async def _require_access(request: Request, service: CurrentService) -> None:
    """No route declares a body, so this runs before any of one is read."""
    service.access.check(request)


GUARD = Depends(_require_access)
KEY_SCHEMES = [  # these only describe the key in OpenAPI
    Security(HTTPBearer(auto_error=False)),
    Security(APIKeyHeader(name="X-API-Key", auto_error=False)),
]
