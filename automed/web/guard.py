"""How a study is served: the settings, the checks on every request, and each response's headers."""

import hmac
import ipaddress
import os
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from automed.errors import InputError

TOKEN_VARIABLE = "AUTOMED_TOKEN"  # Not a flag: other users can read a command's flags.
_SHORTEST_TOKEN = 16
_REMEDY = (
    f"Set {TOKEN_VARIABLE} to {_SHORTEST_TOKEN} or more random ASCII letters and digits, such as "
    'those from: python -c "import secrets; print(secrets.token_urlsafe())"'
)

_HOST = re.compile(r"\[(.+)\](?::\d+)?|([^:]+)(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _token() -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8000
    every: int = 100
    frozen: bool = False
    max_upload: int = 100  # In MB.
    jobs: int | None = None
    token: str | None = field(default_factory=_token, repr=False)

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"--host {self.host} lets other machines in, so it needs a token. {_REMEDY}"
            )
        if self.token and (len(self.token) < _SHORTEST_TOKEN or not self.token.isascii()):
            raise InputError(f"The token is too short, or not ASCII. {_REMEDY}")


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "::1", "0.0.0.0", "127.0.0.1.example.org")]
    [True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._settings = settings
        self._most_bytes = settings.max_upload * 10**6
        self._too_large = HTTPException(
            413,
            f"The upload is over the limit of {settings.max_upload} MB. Send a smaller file, or "
            "start automed serve with a higher --max-upload.",
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._most_bytes:
                raise self._too_large
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive_within_limit, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        host = headers.get("host", "")
        token = self._settings.token
        # Against DNS rebinding. A server that is not on loopback has its token for that.
        named = _HOST.fullmatch(host)
        if is_loopback(self._settings.host) and not (named and is_loopback(named[1] or named[2])):
            return HTTPException(403, "This server answers only to localhost or 127.0.0.1.")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return HTTPException(403, "This server takes no requests from other sites' pages.")
        given = headers.get("authorization", "").encode("latin-1")
        needs_token = token is not None and path.startswith("/api")
        if needs_token and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            message = "This server needs its token, in the header Authorization: Bearer TOKEN."
            return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self._most_bytes:
            return self._too_large
        return None
