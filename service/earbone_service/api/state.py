"""What the routes share, and the API key that guards them."""

import secrets
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from earbone_service.api.errors import RequestError
from earbone_service.api.observe import Metrics
from earbone_service.api.workers import Workers
from earbone_service.registry import Registry
from earbone_service.settings import Settings


@dataclass(frozen=True)
class Service:
    settings: Settings
    registry: Registry
    workers: Workers
    metrics: Metrics
    first_tasks: list[str]
    """Those that were there at the start, which readiness depends on."""


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]


async def require_key(
    service: CurrentService,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(auto_error=False))],
    header: Annotated[str | None, Security(APIKeyHeader(name="X-API-Key", auto_error=False))],
) -> None:
    """No route declares a body, so this runs before any of one is read."""
    key = service.settings.api_key.get_secret_value().encode() if service.settings.api_key else b""
    offered = header or (bearer.credentials if bearer else "")
    if not secrets.compare_digest(offered.encode("latin-1"), key):
        remedy = "Send it as 'Authorization: Bearer KEY' or 'X-API-Key: KEY'."
        raise RequestError(401, "unauthorised", f"The API key is missing or wrong. {remedy}")
