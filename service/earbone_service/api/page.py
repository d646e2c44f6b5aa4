"""The routes behind the page at `/`. They are the page's alone, and no part of the public API."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError

from earbone.audio.decode import decode
from earbone.bundle.folder import CARD
from earbone.target import Classes
from earbone_service.api.errors import RequestError
from earbone_service.api.predict import answer, work_on_upload
from earbone_service.api.state import CurrentService
from earbone_service.api.upload import Upload
from earbone_service.api.workers import Interest
from earbone_service.format_names import Format
from earbone_service.formats import Writer
from earbone_service.pages.view import Scored, view_of

_MOST_SCORED_BYTES = 2**24  # a day of windows is 6 MB

router = APIRouter(prefix="/page/{task}", include_in_schema=False)


@router.get("/card")
def card(service: CurrentService, task: str, version: str | None = None) -> PlainTextResponse:
    verified = service.registry.get(task, version).manifest.version
    return PlainTextResponse((service.registry.store.locate(task, verified) / CARD).read_bytes())


@router.post("/view")
async def view(request: Request, service: CurrentService, task: str) -> Response:
    predictor, limits = await asyncio.to_thread(service.registry.active, task), service.settings.limits

    def score(upload: Upload, interest: Interest) -> Response:
        shown = view_of(predictor, interest.while_wanted(decode(upload.file, limits)), limits=limits)
        service.metrics.audio.labels(task, shown.result.version).inc(shown.result.audio.analysed_s)
        return Response(shown.model_dump_json(), media_type="application/json")

    return await work_on_upload(request, service, score)


@router.post("/result")
async def result(
    request: Request,
    service: CurrentService,
    task: str,
    version: str,
    threshold: float | None = None,
    form: Annotated[Format, Query(alias="format")] = Format.JSON,
) -> Response:
    """From a view's scores, so that the page need not merge events or write tables itself."""
    predictor = await asyncio.to_thread(service.registry.get, task, version)
    model, threshold = predictor.manifest.model, predictor.checked_threshold(threshold)
    writer = Writer(form, model, windows=False)

    def again(upload: Upload, _: Interest) -> Response:
        try:
            scored = Scored.model_validate_json(upload.file.read(_MOST_SCORED_BYTES))
        except ValidationError as error:
            raise RequestError(422, "invalid_parameter", "These are not the scores of a view.") from error
        if threshold is not None and isinstance(model.target, Classes):
            return answer(scored.at(threshold, model.target), upload.name, form, writer)
        return answer(scored.result, upload.name, form, writer)

    return await work_on_upload(request, service, again)
