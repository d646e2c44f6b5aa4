"""`WS /stream/{task}`: PCM in, window scores and events out."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import anyio.from_thread
import anyio.to_thread
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from earbone.audio.pcm import Encoding, Pcm
from earbone.command import THRESHOLD_HELP
from earbone.errors import EarboneError, ParameterError
from earbone.result import Notice
from earbone.target import TwoClasses, parse_threshold
from earbone_service.api.state import Service
from earbone_service.http_errors import RequestError
from earbone_service.live.follow import follow
from earbone_service.live.messages import Ready, Refusal
from earbone_service.spelling import refuse_misspelt

router = APIRouter()

_REFUSED, _TRY_LATER = 1008, 1013
_LEAST_PACE = 0.03  # of real time
_PIECE_BYTES = 2**19
_PIECE_S = 15


class StreamQuery(BaseModel):
    sample_rate: int = Field(gt=0, description="In Hz.")
    channels: int = Field(1, gt=0, le=1024, description="Their samples are interleaved.")
    encoding: Encoding = Field("s16le", description="s16le or f32le.")
    threshold: list[str] | None = Field(None, description=THRESHOLD_HELP)
    version: str | None = Field(None, description="By default the active one.")


@router.websocket("/stream/{task}")
async def stream(socket: WebSocket, task: str) -> None:
    """A refusal comes as a message, which a browser can read, and then the socket is closed."""
    service: Service = socket.app.state.service
    try:
        if not service.access.key:
            service.access.check(socket)
    except RequestError:
        return await socket.close()  # before the handshake, which gives 403
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            if service.access.key:
                service.access.check(socket)
            await _serve(socket, service, task)
            await socket.close()
        except EarboneError as error:
            refusal = Refusal(error=Notice(code=error.code, message=error.message))
            async with asyncio.timeout(service.settings.upload_timeout_s):
                await socket.send_text(refusal.model_dump_json())
                await socket.close(_TRY_LATER if error.code == "busy" else _REFUSED)


async def _serve(socket: WebSocket, service: Service, task: str) -> None:
    refuse_misspelt(socket.query_params.keys(), StreamQuery.model_fields)
    try:
        parameters = {**socket.query_params, "threshold": socket.query_params.getlist("threshold")}
        query = StreamQuery.model_validate(parameters)
    except ValidationError as error:
        faults = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        raise ParameterError("invalid_parameter", faults) from error
    settings = service.settings

    patience_s = settings.upload_timeout_s
    pcm = Pcm(query.sample_rate, query.channels, query.encoding)
    bytes_per_s = pcm.sample_rate * pcm.frame_bytes
    least_bytes = _LEAST_PACE * patience_s * bytes_per_s
    piece_bytes = min(_PIECE_BYTES, _PIECE_S * bytes_per_s)

    async def receive(left_s: float) -> bytes | None:
        try:
            async with asyncio.timeout(left_s):
                message = await socket.receive()
        except TimeoutError:
            raise RequestError(408, "upload_stalled", f"Next to no audio came for {patience_s:g} s.") from None
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if message.get("text") not in (None, "end"):
            raise ParameterError("invalid_parameter", "Send audio as binary messages, and the text 'end' after it.")
        return message.get("bytes")

    def chunks() -> Iterator[bytes]:
        """A stream may last for ever, but a trickle does not keep it open. Pieces are small, and so is their memory."""
        size = 0
        waited_s = 0.0
        while True:
            began = time.monotonic()
            chunk = anyio.from_thread.run(receive, patience_s - waited_s)
            if chunk is None:
                return
            size += len(chunk)
            waited_s += time.monotonic() - began
            if size >= least_bytes:
                size = 0
                waited_s = 0
            yield from (chunk[start : start + piece_bytes] for start in range(0, len(chunk), piece_bytes))

    async def send_in_time(text: str) -> None:
        async with asyncio.timeout(patience_s):  # its client has stopped reading
            await socket.send_text(text)

    def send(message: BaseModel) -> None:
        anyio.from_thread.run(send_in_time, message.model_dump_json())

    def score() -> None:
        """On a thread that pulls the audio, so a client that sends too fast is held back."""
        predictor = service.registry.get(task, query.version).with_threshold(parse_threshold(query.threshold))
        target = predictor.require_events()
        threshold = target.threshold if isinstance(target, TwoClasses) else None
        version = predictor.manifest.version
        send(Ready(task=task, version=version, threshold=threshold, thresholds=target.class_thresholds))
        for message in follow(predictor, pcm.blocks(chunks()), replace(settings.limits, duration_s=math.inf)):
            send(message)

    if not service.streams.available_tokens:
        raise RequestError(
            503, "busy", f"The service has its limit of {settings.max_streams} streams. Try again later."
        )
    await anyio.to_thread.run_sync(score, limiter=service.streams)
