"""Serves the pages' own files."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FOLDER = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",
}


def add_page(app: FastAPI, name: str) -> None:
    """Puts this page at `/`."""
    app.mount("/static", StaticFiles(directory=_FOLDER))
    app.add_api_route("/", lambda: FileResponse(_FOLDER / name, headers=_HEADERS), include_in_schema=False)
