"""The routes behind the page at `/`. They are the page's alone, and no part of the public API."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse

from earbone.audio.decode import decode
from earbone.bundle.folder import CARD
from earbone.target import parse_threshold
from earbone_service.api.predict import ThresholdQuery, answer, work_on_upload
from earbone_service.api.state import CurrentService
from earbone_service.api.upload import Upload
from earbone_service.api.workers import Cancellation
from earbone_service.formats.names import Format
from earbone_service.formats.writer import Writer
from earbone_service.http_errors import RequestError
from earbone_service.pages.view import ViewScores, view_of

_MOST_SCORES_BYTES = 2**26  # a day of windows takes 2.5 MB, and 1 MB for each further class

router = APIRouter(prefix="/page/{task}", include_in_schema=False)


@router.get("/card")
def card(service: CurrentService, task: str, version: str | None = None) -> PlainTextResponse:
    verified = service.registry.get(task, version).manifest.version
    return PlainTextResponse((service.registry.store.locate(task, verified) / CARD).read_bytes())


@router.post("/view")
async def view(request: Request, service: CurrentService, task: str) -> Response:
    predictor = await asyncio.to_thread(service.registry.active, task)
    limits = service.settings.limits

    def score(upload: Upload, cancellation: Cancellation) -> Response:
        shown = view_of(predictor, cancellation.until_cancelled(decode(upload.file, limits)), limits)
        service.metrics.audio.labels(task, shown.result.version).inc(shown.result.audio.analysed_s)
        return Response(shown.model_dump_json(), media_type="application/json")

    return await work_on_upload(request, service, score)


@router.post("/result")
async def result(
    request: Request,
    service: CurrentService,
    task: str,
    version: str,
    threshold: ThresholdQuery = None,
    form: Annotated[Format, Query(alias="format")] = Format.JSON,
) -> Response:
    """From a view's scores, so that the page need not merge events or write tables itself."""
    predictor = await asyncio.to_thread(service.registry.get, task, version)
    manifest = predictor.with_threshold(parse_threshold(threshold)).manifest
    writer = Writer(form, manifest.model, windows=False)

    def decide_again(upload: Upload, _: Cancellation) -> Response:
        try:
            decided = ViewScores.model_validate_json(upload.file.read(_MOST_SCORES_BYTES)).result(manifest)
        except (ValueError, TypeError, LookupError) as error:  # its arrays may have any shape
            raise RequestError(422, "invalid_parameter", "These are not the scores of a view.") from error
        return answer(decided, upload.name, form, writer)

    return await work_on_upload(request, service, decide_again)
