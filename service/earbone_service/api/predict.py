"""`POST /predict/{task}`"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from earbone.audio.decode import decode
from earbone.command import THRESHOLD_HELP
from earbone.result import Result
from earbone.target import parse_threshold
from earbone_service.api.processes import Question
from earbone_service.api.state import CurrentService, Service
from earbone_service.api.upload import QUERY_NAMES, Upload, check_size, receive_upload
from earbone_service.api.workers import Cancellation
from earbone_service.formats.names import Format
from earbone_service.formats.writer import Writer
from earbone_service.http_errors import RequestError, documented
from earbone_service.spelling import refuse_misspelt

router = APIRouter()

TaskPath = Annotated[str, Path(description="orca, cold, sleepiness or a task of your own.", examples=["orca"])]
VersionQuery = Annotated[str | None, Query(description="A bundle's version. By default the active one.")]
ThresholdQuery = Annotated[list[str] | None, Query(description=THRESHOLD_HELP, examples=[["0.8"]])]

_AUDIO = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "description": "One audio file: WAV, FLAC, AIFF, MP3, AAC, Ogg or WebM.",
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _AUDIO}}},
        "application/octet-stream": {"schema": _AUDIO},
    },
}
_EXAMPLE = {
    "task": "orca",
    "version": "20270104-5be1c07d",
    "score": 0.96,
    "label": "orca",
    "threshold": 0.7,
    "subsystems": {
        "logmel-resnet-svm": {"score": 0.97, "weight": 0.9},
        "mfcc-fisher-svm": {"score": 0.6, "weight": 0.1},
    },
    "channels": [{"channel": 1, "score": 0.12}, {"channel": 2, "score": 0.96}],
    "events": [{"start_s": 4.0, "end_s": 9.0, "score": 0.96, "channel": 2, "label": "orca"}],
    "audio": {"duration_s": 20.0, "analysed_s": 20.0, "sample_rate": 48000, "channels": 2},
    "notices": [],
}
_TEXT = {"schema": {"type": "string"}}
_ANSWERS = {"application/json": {"example": _EXAMPLE}, "text/csv": _TEXT, "text/plain": _TEXT}


@router.post(
    "/predict/{task}",
    summary="Score a recording",
    response_model=Result,
    responses={200: {"content": _ANSWERS}, **documented(401, 403, 404, 408, 413, 415, 422, 503)},
    openapi_extra={"requestBody": _BODY},
)
async def predict(
    request: Request,
    service: CurrentService,
    task: TaskPath,
    version: VersionQuery = None,
    windows: Annotated[bool, Query(description="Give each window's score too.")] = False,
    threshold: ThresholdQuery = None,
    form: Annotated[Format, Query(alias="format", description="Raven and Audacity list events.")] = Format.JSON,
) -> Response:
    """Fused and per-subsystem scores, each channel's score, and timed events.

    With a format other than JSON, the header `X-Earbone-Notices` has the codes of any notices.
    """
    refuse_misspelt(request.query_params.keys(), QUERY_NAMES)
    registry = service.registry
    limits = service.settings.limits
    predictor = registry.if_loaded(task, version) or await asyncio.to_thread(registry.get, task, version)
    question = Question(task, predictor.manifest.version, parse_threshold(threshold), windows)
    predictor = predictor.with_threshold(question.threshold)
    writer = Writer(form, predictor.manifest.model, windows=windows)

    def score(upload: Upload, cancellation: Cancellation) -> Response:
        blocks = cancellation.until_cancelled(decode(upload.file, limits))
        here = partial(predictor.predict_blocks, blocks, windows=windows, limits=limits)
        result = service.processes.predict(question, upload.file, here)
        service.metrics.audio.labels(task, result.version).inc(result.audio.analysed_s)
        return answer(result, upload.name, form, writer)

    return await work_on_upload(request, service, score)


async def work_on_upload(
    request: Request, service: Service, work: Callable[[Upload, Cancellation], Response]
) -> Response:
    check_size(int(request.headers.get("content-length", 0)), service.settings)
    try:
        with service.places.take() as place:
            async with receive_upload(request, service.settings, place) as upload:
                return await service.workers.run(request, partial(work, upload))
    except asyncio.CancelledError:  # its time to finish has run out
        raise RequestError(503, "shutting_down", "The service is shutting down. Send the file again.") from None


def answer(result: Result, file: str, form: Format, writer: Writer) -> Response:
    if form == Format.JSON:
        return Response(result.model_dump_json(), media_type="application/json")
    return Response(
        writer.header() + writer.write(file, result),
        headers={"X-Earbone-Notices": ",".join(notice.code for notice in result.notices)},
        media_type="text/csv" if form == Format.CSV else "text/plain",
    )
