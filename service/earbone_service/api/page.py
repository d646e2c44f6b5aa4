"""The routes behind the page at `/`. They are the page's alone, and no part of the public API."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from markdown_it import MarkdownIt
from pydantic import BaseModel

from earbone.audio.decode import decode
from earbone.bundle.folder import CARD
from earbone.result import Notice
from earbone.target import parse_threshold
from earbone_service.api.predict import ThresholdQuery, answer, work_on_upload
from earbone_service.api.state import CurrentService
from earbone_service.api.upload import Upload, too_large
from earbone_service.api.workers import Cancellation
from earbone_service.formats.names import Format
from earbone_service.formats.writer import Writer
from earbone_service.http_errors import RequestError
from earbone_service.pages.held import HeldAudio
from earbone_service.pages.view import View, ViewScores, view_of

_MOST_SCORES_BYTES = 2**26  # a day of windows takes 2.5 MB, and 1 MB for each further class
_MARKDOWN = MarkdownIt("js-default").disable("image")  # it escapes any HTML in a card
_NOT_ALL_HELD = Notice(
    code="no_room", message="All of it was scored, but there is room to play and draw only its start."
)

router = APIRouter(prefix="/page/{task}", include_in_schema=False)


class Setup(BaseModel):
    card: str
    """As HTML."""
    most_bytes: int
    too_large: str


class HeldView(View):
    lease: str


@router.get("/setup")
def setup(service: CurrentService, task: str) -> Setup:
    verified = service.registry.active(task).manifest.version
    card = (service.registry.store.locate(task, verified) / CARD).read_text("utf-8", "replace")
    settings = service.settings
    return Setup(
        card=_MARKDOWN.render(card), most_bytes=settings.max_upload_bytes, too_large=too_large(settings).message
    )


@router.post("/view")
async def view(request: Request, service: CurrentService, task: str, threshold: ThresholdQuery = None) -> Response:
    predictor = (await asyncio.to_thread(service.registry.active, task)).with_threshold(parse_threshold(threshold))
    settings = service.settings

    def score(upload: Upload, cancellation: Cancellation) -> Response:
        audio = HeldAudio(predictor.manifest.model.embedder.grid.sample_rate, settings.max_held_bytes)
        blocks = cancellation.until_cancelled(decode(upload.file, settings.limits))
        shown = view_of(predictor, blocks, audio.add, settings.limits)
        service.metrics.audio.labels(task, shown.result.version).inc(shown.result.audio.analysed_s)
        if not audio.is_whole:
            shown.result.notices = [*shown.result.notices, _NOT_ALL_HELD]
        held = HeldView(**dict(shown), lease=service.leases.add(audio))
        return Response(held.model_dump_json(), media_type="application/json")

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
