"""The review page's server. It listens on loopback, and answers only a page that has its token."""

import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Body, Depends, FastAPI, Header, Query

from earbone_service.access import listening_socket
from earbone_service.http_errors import RequestError, answer_errors
from earbone_service.pages.files import add_page
from earbone_service.review.queues import Order
from earbone_service.review.session import Session
from earbone_service.review.shown import ListedLabel, Progress, ShownItem
from earbone_service.storage.reviews import Verdict

Tag = Annotated[str, Body(max_length=200)]

_MOST_AT_ONCE = 48


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RequestError(503, "review_unwritable", f"Cannot use the labels: {error}. Check the disk.") from error


def create_app(session: Session, token: str) -> FastAPI:
    def require_token(authorization: Annotated[str, Header()] = "") -> None:
        """A browser attaches no such header by itself, as it would a cookie, so another site cannot borrow it."""
        if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise RequestError(401, "unauthorised", "Open the whole address that `earbone review` printed.")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        session.refresher.finish()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    api = APIRouter(prefix="/api", dependencies=[Depends(require_token)])

    @api.get("/queue")
    def queue(
        order: Order,
        skip: Annotated[set[int], Query(default_factory=set)],
        like: int | None = None,
        count: Annotated[int, Query(ge=1, le=_MOST_AT_ONCE)] = 5,
    ) -> Progress:
        return session.progress(order, like, skip, count)

    @api.get("/items/{number}")
    def show(number: int) -> ShownItem:
        return session.show(number)

    @api.post("/items/{number}")
    def label(number: int, verdict: Annotated[Verdict, Body()], tag: Tag) -> int:
        return label_many({number: verdict}, tag)[0]

    @api.post("/labels")
    def label_many(verdicts: Annotated[dict[int, Verdict], Body(max_length=_MOST_AT_ONCE)], tag: Tag) -> list[int]:
        with _on_disk():
            return session.label(verdicts, tag)

    @api.get("/labels")
    def labels(count: Annotated[int, Query(ge=1)] = 100, verdict: Verdict | None = None) -> list[ListedLabel]:
        return session.labels(verdict, count)

    @api.get("/labels/{label_id}")
    def show_label(label_id: int) -> ShownItem:
        with _on_disk():
            return session.show_label(label_id)

    @api.put("/labels/{label_id}")
    def change(label_id: int, verdict: Annotated[Verdict, Body()], tag: Tag) -> None:
        session.change(label_id, verdict, tag)

    @api.delete("/labels/{label_id}")
    def remove(label_id: int) -> None:
        session.remove(label_id)

    app.include_router(api)
    add_page(app, "review.html")
    answer_errors(app)
    return app


def run_review(folder: Path, port: int, models: Path) -> None:
    session = Session(folder, models)
    token = secrets.token_urlsafe(16)
    listener = listening_socket("127.0.0.1", port)
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/#{token}", flush=True)
    print(f"Each label goes to {session.table} at once. Ctrl+C stops.", flush=True)
    uvicorn.Server(uvicorn.Config(create_app(session, token), log_level="warning")).run([listener])
