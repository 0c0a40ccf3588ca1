"""The application: the API, the page's files, and the response to each kind of error."""

import mimetypes
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from automed import __version__
from automed.errors import InputError
from automed.reporting.findings import DISCLAIMER
from automed.serving.cases import AlreadySaved, NoSuchCase
from automed.web.api import router
from automed.web.guard import Guard
from automed.web.service import Service
from automed.web.settings import ServerSettings

_STATIC = Path(__file__).parent / "static"
# Windows takes these from its registry, where a script is often plain text.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")


def create_app(service: Service, settings: ServerSettings) -> Guard:
    app = FastAPI(
        title="automed",
        version=__version__,
        description=DISCLAIMER,
        docs_url=None,  # FastAPI's own pages come from a CDN.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    # This only describes the token in openapi.json. The guard checks it, before any body is read.
    token = [Depends(HTTPBearer(auto_error=False))] if settings.token else []
    app.include_router(router, dependencies=token)
    for route, name in {"/": "index.html", "/docs": "docs.html"}.items():
        app.add_route(route, _file(name), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_exception_handler(InputError, _answer(422, str))
    app.add_exception_handler(NoSuchCase, _answer(404, str))
    app.add_exception_handler(AlreadySaved, _answer(409, str))
    app.add_exception_handler(RequestValidationError, _answer(422, _first_mistake))
    app.add_exception_handler(sqlite3.OperationalError, _answer(503, _not_stored))
    return Guard(app, settings)


def _file(name: str) -> Callable[[Request], FileResponse]:
    return lambda _: FileResponse(_STATIC / name)


def _answer(status: int, describe: Callable[[Any], str]) -> Callable[..., JSONResponse]:
    return lambda _, error: JSONResponse({"detail": describe(error)}, status)


def _first_mistake(error: Any) -> str:
    """FastAPI's own answer would send the whole upload back."""
    return str(InputError.from_validation("The request", error))


def _not_stored(error: Exception) -> str:
    return f"The cases' file cannot be used ({error}), so nothing was changed. Check the disk."
