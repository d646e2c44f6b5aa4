"""The review page's server. It listens on loopback, and answers only a page that has its token."""

import secrets
import socket
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Body, Depends, FastAPI, Header, Query

from earbone.errors import EarboneError
from earbone_service.api.errors import RequestError, answer_errors
from earbone_service.pages.files import add_page
from earbone_service.review.items import Order
from earbone_service.review.labels import Verdict
from earbone_service.review.session import Session


def create_app(session: Session, token: str) -> FastAPI:
    def require_token(authorization: Annotated[str, Header()] = "") -> None:
        """A browser attaches no such header by itself, as it would a cookie, so another site cannot borrow it."""
        if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise RequestError(401, "unauthorised", "Open the whole address that `earbone review` printed.")

    app, api = FastAPI(openapi_url=None), APIRouter(prefix="/api", dependencies=[Depends(require_token)])

    @api.get("/queue")
    def queue(
        order: Order, skip: Annotated[set[int], Query(default_factory=set)], like: int | None = None
    ) -> dict[str, Any]:
        return session.queue(order, like, skip)

    @api.get("/items/{number}")
    def show(number: int) -> dict[str, Any]:
        return session.show(number)

    @api.post("/items/{number}")
    def label(number: int, verdict: Annotated[Verdict, Body()], tag: Annotated[str, Body(max_length=200)]) -> None:
        try:
            session.label(number, verdict, tag)
        except OSError as error:
            cause = f"Cannot write {error.filename or 'the label'}: {error.strerror}."
            raise RequestError(
                503, "review_unwritable", f"{cause} Close it in other programs, and check the disk."
            ) from error

    @api.post("/undo")
    def undo() -> int | None:
        return session.undo()

    app.include_router(api)
    add_page(app, "review.html")
    answer_errors(app)
    return app


def run_review(folder: Path, port: int, models: Path) -> None:
    session, token = Session(folder, models), secrets.token_urlsafe(16)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise EarboneError("port_unusable", f"Cannot listen on port {port}: {error.strerror}.") from error
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/#{token}", flush=True)
    print(f"Each label goes to {session.labels.folder / 'labels.csv'} at once. Ctrl+C stops.", flush=True)
    uvicorn.Server(uvicorn.Config(create_app(session, token), log_level="warning")).run([listener])
