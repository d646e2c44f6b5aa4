"""The page's routes to audio that is held for it. The lease is all that they ask for, as a player sends no key."""

import math
import re
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from earbone_service.api.state import CurrentService
from earbone_service.api.workers import Cancellation
from earbone_service.pages.spectrogram import Spectrogram, SpectrogramImage

router = APIRouter(prefix="/held", include_in_schema=False)

Channel = Annotated[int, Query(ge=1)]
Seconds = Annotated[float, Query(ge=0, lt=1e9)]

_MOST_COLUMNS = 4096
_MOST_BYTES_OF_AN_ANSWER = 2**21
_NOT_KEPT = {"Cache-Control": "no-store"}


@router.put("")
async def renew(service: CurrentService, lease: str) -> None:
    service.leases.renewed(lease)


@router.delete("")
async def end(service: CurrentService, lease: str) -> None:
    service.leases.end(lease)


@router.post("/spectrogram")
async def spectrogram(
    request: Request, service: CurrentService, lease: str, channel: Channel, start_s: Seconds, end_s: Seconds
) -> SpectrogramImage:
    """Against the background of that span alone."""
    audio = service.leases.renewed(lease)
    rate = audio.sample_rate

    def draw(cancellation: Cancellation) -> SpectrogramImage:
        drawing = Spectrogram(rate, _MOST_COLUMNS)
        pieces = audio.pieces(channel - 1, round(start_s * rate), min(audio.frames, math.ceil(end_s * rate)))
        for piece in cancellation.until_cancelled(pieces):
            drawing.add(piece[None])
        return drawing.image()

    await request.receive()  # its empty body, after which only its leaving can come
    with service.places.take():
        return await service.workers.run(request, draw)


@router.get("/sound")
async def sound(
    service: CurrentService, lease: str, channel: Channel, wanted: Annotated[str, Header(alias="Range")] = ""
) -> Response:
    audio = service.leases.renewed(lease)
    size = audio.wav_size
    headers = {"Accept-Ranges": "bytes", **_NOT_KEPT}
    match = re.fullmatch(r"bytes=(\d{1,12})-(\d{0,12})", wanted)
    if match is None:
        return StreamingResponse(
            audio.wav(channel - 1, 0, size), 200, headers | {"Content-Length": str(size)}, "audio/wav"
        )
    start = int(match[1])
    stop = min(size, int(match[2] or size) + 1, start + _MOST_BYTES_OF_AN_ANSWER)
    if start >= stop:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
    headers |= {"Content-Range": f"bytes {start}-{stop - 1}/{size}", "Content-Length": str(stop - start)}
    return StreamingResponse(audio.wav(channel - 1, start, stop), 206, headers, "audio/wav")
