"""``automed serve``."""

import socket
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import uvicorn

from automed.errors import InputError
from automed.observer import Observer
from automed.reporting.findings import DISCLAIMER
from automed.serving.history import ModelHistory
from automed.web.app import create_app
from automed.web.service import Service
from automed.web.settings import ServerSettings, is_loopback
from automed.web.supervisor import supervised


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
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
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
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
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
