"""Receives an upload into a nameless temporary file, within limits."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, NamedTuple, cast

from fastapi import Request
from python_multipart.exceptions import FormParserError
from rich.filesize import decimal
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from earbone_service.api.places import Place
from earbone_service.api.settings import Settings
from earbone_service.http_errors import RequestError

QUERY_NAMES = {"version", "windows", "threshold", "format"}

_IN_MEMORY_BYTES = 2**20
_HOW_TO_SEND = "Send one file in the field 'file' (curl -F file=@a.wav), or the audio as the whole body."


class Upload(NamedTuple):
    name: str
    file: BinaryIO


def client_left() -> RequestError:
    return RequestError(499, "client_left", "The client closed the connection.")


def too_large(settings: Settings) -> RequestError:
    cause = f"The upload is larger than the limit of {decimal(settings.max_upload_bytes)}."
    return RequestError(413, "too_large", f"{cause} Split it, compress it as FLAC, or use `earbone predict`.")


def check_size(size: int, settings: Settings) -> None:
    if size > settings.max_upload_bytes:
        raise too_large(settings)


async def _chunks(request: Request, settings: Settings, place: Place) -> AsyncGenerator[bytes, None]:
    stream = request.stream()
    while True:
        try:
            async with asyncio.timeout(settings.upload_timeout_s) as place.waiting:
                chunk = await anext(stream, None)
        except TimeoutError:
            cause = f"No data came for {settings.upload_timeout_s:g} s, or too little while others waited."
            raise RequestError(408, "upload_stalled", f"{cause} Send the file again.") from None
        except ClientDisconnect:
            raise client_left() from None
        finally:
            place.waiting = None
        if chunk is None:
            return
        place.received += len(chunk)
        check_size(place.received, settings)
        yield chunk


@asynccontextmanager
async def receive_upload(request: Request, settings: Settings, place: Place) -> AsyncIterator[Upload]:
    stack = AsyncExitStack()
    try:
        try:
            upload = await _receive(request, _chunks(request, settings, place), stack)
            upload.file.flush()
        except (MultiPartException, FormParserError) as error:
            cause = f"The form cannot be read: {str(getattr(error, 'message', error)).rstrip('.')}."
            raise RequestError(422, "invalid_form", f"{cause} {_HOW_TO_SEND}") from error
        except OSError as error:
            raise RequestError(503, "no_room", f"The upload cannot be held: {error.strerror}. Try later.") from error
        yield upload
    finally:
        with suppress(OSError):  # closing tries to write again what there was no room for
            await stack.aclose()


async def _receive(request: Request, chunks: AsyncGenerator[bytes, None], stack: AsyncExitStack) -> Upload:
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        form = await MultiPartParser(request.headers, chunks, max_files=1, max_fields=8).parse()
        stack.push_async_callback(form.close)
        if not isinstance(part := form.get("file"), UploadFile):
            raise RequestError(422, "invalid_form", f"The form has no file named 'file'. {_HOW_TO_SEND}")
        if misplaced := sorted(set(form) & QUERY_NAMES):
            raise RequestError(
                422, "invalid_form", f"Put '{misplaced[0]}' in the query (?{misplaced[0]}=...), not the form."
            )
        return Upload(part.filename or "upload", part.file)
    file = stack.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
    async for chunk in chunks:
        file.write(chunk)
    return Upload("upload", cast("BinaryIO", file))
