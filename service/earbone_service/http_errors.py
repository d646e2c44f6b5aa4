"""Every failure as `{"error": {"code", "message"}}`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from earbone.errors import BundleError, EarboneError, FormatError, LimitError, NotFoundError
from earbone.result import Notice


class ErrorBody(BaseModel):
    error: Notice


class RequestError(EarboneError):
    """A refusal that only HTTP can give."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(code, message)
        self.status = status


_STATUSES = {NotFoundError: 404, LimitError: 413, FormatError: 415, BundleError: 503}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "1"}}
_MEANINGS = {
    401: ("The service has an API key, and the request does not carry it.", ["unauthorised"]),
    403: ("The request comes from another site's page.", ["other_site"]),
    404: ("There is no such task or version.", ["no_such_task", "no_such_version", "not_found"]),
    408: ("The upload stalled.", ["upload_stalled"]),
    413: (
        "The upload or its audio is past a limit.",
        ["too_large", "too_long", "too_many_channels", "sample_rate_too_high"],
    ),
    415: ("The file is not audio in a form that can be read.", ["unsupported_format"]),
    422: (
        "The audio or a parameter is unusable.",
        [
            *("nothing_to_analyse", "empty_file", "too_short", "no_speech", "sample_rate_too_low"),
            *("unreadable_file", "invalid_parameter", "invalid_form"),
        ],
    ),
    503: (
        "The service cannot answer now, or the bundle does not load. See Retry-After.",
        [
            *("busy", "no_room", "shutting_down", "bundle_damaged", "bundle_too_new", "bundle_misplaced"),
            *("bundle_probe_failed", "device_unusable", "missing_extra", "models_unreadable", "no_such_task"),
        ],
    ),
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's description of these errors. The codes are no enumeration, so that a client outlives a new one."""
    return {
        status: {
            "model": ErrorBody,
            "description": f"{message} Codes: {', '.join(f'`{code}`' for code in codes)}.",
            "content": {"application/json": {"example": {"error": {"code": codes[0], "message": message}}}},
        }
        for status, (message, codes) in _MEANINGS.items()
        if status in statuses
    }


def _respond(
    request: Request, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    request.state.error_code = code
    return JSONResponse({"error": {"code": code, "message": message}}, status, headers or _HEADERS.get(status))


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(EarboneError)
    async def ours(request: Request, error: EarboneError) -> JSONResponse:
        status = error.status if isinstance(error, RequestError) else _STATUSES.get(type(error), 422)
        return _respond(request, status, error.code, error.message)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return _respond(request, 422, "invalid_parameter", " ".join(faults))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> JSONResponse:
        code = HTTPStatus(error.status_code).name.lower()
        message = f"{error.detail}. POST audio to /predict/TASK, or see /docs for the routes."
        return _respond(request, error.status_code, code, message, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, _: Exception) -> JSONResponse:
        return _respond(request, 500, "internal_error", "Earbone has a fault. Report it with the traceback in its log.")
