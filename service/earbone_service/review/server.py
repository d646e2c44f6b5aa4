"""The review page's server. It listens on loopback, and answers only a page that has its token."""

import secrets
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Body, Depends, FastAPI, Header, Query

from earbone.errors import EarboneError
from earbone_service.http_errors import RequestError, answer_errors
from earbone_service.pages.files import add_page
from earbone_service.review.items import Order
from earbone_service.review.session import Progress, Session, ShownItem
from earbone_service.storage.reviews import Verdict


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        remedy = "Check the disk, close the tables in other programs, and reload this page."
        raise RequestError(503, "review_unwritable", f"Cannot write the labels: {error}. {remedy}") from error


def create_app(session: Session, token: str) -> FastAPI:
    def require_token(authorization: Annotated[str, Header()] = "") -> None:
        """A browser attaches no such header by itself, as it would a cookie, so another site cannot borrow it."""
        if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise RequestError(401, "unauthorised", "Open the whole address that `earbone review` printed.")

    app = FastAPI(openapi_url=None)
    api = APIRouter(prefix="/api", dependencies=[Depends(require_token)])

    @api.get("/queue")
    def queue(order: Order, skip: Annotated[set[int], Query(default_factory=set)], like: int | None = None) -> Progress:
        return session.progress(order, like, skip)

    @api.get("/items/{number}")
    def show(number: int) -> ShownItem:
        return session.show(number)

    @api.post("/items/{number}")
    def label(number: int, verdict: Annotated[Verdict, Body()], tag: Annotated[str, Body(max_length=200)]) -> None:
        with _writing():
            session.label(number, verdict, tag)

    @api.post("/undo")
    def undo() -> int | None:
        with _writing():
            return session.undo()

    app.include_router(api)
    add_page(app, "review.html")
    answer_errors(app)
    return app


def run_review(folder: Path, port: int, models: Path) -> None:
    session = Session(folder, models)
    token = secrets.token_urlsafe(16)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise EarboneError("port_unusable", f"Cannot listen on port {port}: {error.strerror}.") from error
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/#{token}", flush=True)
    print(f"Each label goes to {session.table} at once. Ctrl+C stops.", flush=True)
    uvicorn.Server(uvicorn.Config(create_app(session, token), log_level="warning")).run([listener])
