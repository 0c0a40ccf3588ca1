"""``automed serve``: the application, and the retraining that runs beside it."""

import mimetypes
import socket
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from automed import __version__
from automed.errors import InputError, brief
from automed.observer import Observer
from automed.processes import WorkerProcess, waiting_for
from automed.reporting.findings import DISCLAIMER
from automed.serving.cases import AlreadySaved, NoSuchCase
from automed.serving.generations import Decision
from automed.serving.history import ModelHistory
from automed.web.api import router
from automed.web.guard import Guard, ServerSettings, is_loopback
from automed.web.service import Service
from automed.workflows.update import retrain_if_due

_STATIC = Path(__file__).parent / "static"

_PAUSE = 1.0  # Seconds between looks at the cases.
_ATTEMPTS = 3  # A process can also be killed from outside, so one failure is not final.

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
    token = []
    if settings.token:
        token = [Depends(HTTPBearer(auto_error=False))]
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


@contextmanager
def supervised(
    history: ModelHistory, every: int, jobs: int | None, observer: Observer
) -> Iterator[None]:
    """Retrain in the background during the block. A stopped retraining resumes later."""
    supervisor = _Supervisor(history, every, jobs, observer)
    thread = threading.Thread(target=supervisor.run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        supervisor.stopping.set()
        thread.join()


class _Supervisor:
    def __init__(
        self, history: ModelHistory, every: int, jobs: int | None, observer: Observer
    ) -> None:
        self._history = history
        self._every = every
        self._jobs = jobs
        self._observer = observer
        self.stopping = threading.Event()

    def run(self) -> None:
        failures, problem = 0, None
        while not self.stopping.wait(_PAUSE * min(2**failures, 300)):
            try:
                if (
                    problem
                    and failures >= _ATTEMPTS
                    and (stuck := self._history.generations.unfinished)
                ):
                    self._history.generations.conclude(stuck, Decision(reason=problem), failed=True)
                if self._history.is_retraining_due(self._every):
                    self._retrain()
                failures = 0
            except Exception as error:  # The page must keep running after any error.
                failures += 1
                problem = f"The retraining stopped ({type(error).__name__}: {brief(error)})."
                self._observer.warn(problem)

    def _retrain(self) -> None:
        self._observer.say("Retraining on the confirmed cases.")
        with WorkerProcess() as worker:
            worker.submit(_lower_priority)
            done = worker.submit(
                partial(retrain_if_due, self._history.root.path, self._every, self._jobs)
            )
            for _ in waiting_for(done):
                if self.stopping.is_set():
                    return
        if generation := done.result():
            self._observer.say(generation.announcement())


def _lower_priority() -> None:
    """Keep the page responsive. The search's workers inherit this priority."""
    process = psutil.Process()
    if sys.platform == "win32":
        low = psutil.BELOW_NORMAL_PRIORITY_CLASS
    else:
        low = max(process.nice(), 10)
    process.nice(low)


def serve(path: Path, settings: ServerSettings, observer: Observer) -> None:
    """Answer until Ctrl-C."""
    with _listener(settings) as listener, closing(Service(ModelHistory(path), settings)) as service:
        history = service.history
        config = uvicorn.Config(
            create_app(service, settings),
            access_log=False,  # A query can hold a patient code.
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        if ":" in settings.host:
            host = f"[{settings.host}]"
        else:
            host = settings.host
        plan = f"retrains after every {settings.every:,} newly confirmed patients"
        observer.say(DISCLAIMER)
        observer.say(
            f"Generation {history.generations.current} of {path} is current. This server "
            f"{'never retrains' if service.frozen else plan}."
        )
        if not is_loopback(settings.host):
            observer.warn("The traffic is not encrypted. Put an HTTPS proxy in front of it.")
        observer.say(f"Open http://{host}:{listener.getsockname()[1]}/ (Ctrl-C stops it).")
        retraining = supervised(history, settings.every, settings.jobs, observer)
        with nullcontext() if service.frozen else retraining, suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listener(settings: ServerSettings) -> socket.socket:
    if ":" in settings.host:
        family = socket.AF_INET6
    else:
        family = socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(
            f"Port {settings.port} of {settings.host} is in use or cannot be opened "
            f"({str(error.strerror).partition(' (')[0]}). Choose another with --port."
        ) from None
    # Without this, a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
