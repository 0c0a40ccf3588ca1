"""Where runs are tracked. This does not import MLflow."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit, urlunsplit

_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Location:
    uri: str

    @classmethod
    def current(cls) -> Self:
        """MLflow's own default, so that a bare ``mlflow ui`` finds the runs."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
        if uri.startswith(_SQLITE):
            uri = _SQLITE + Path(uri.removeprefix(_SQLITE)).absolute().as_posix()
        return cls(uri)

    @property
    def database(self) -> Path | None:
        return Path(self.uri.removeprefix(_SQLITE)) if self.uri.startswith(_SQLITE) else None

    @property
    def is_server(self) -> bool:
        return urlsplit(self.uri).scheme in ("http", "https")

    @property
    def is_on_this_machine(self) -> bool:
        return bool(self.database) or urlsplit(self.uri).hostname in (
            "localhost",
            "127.0.0.1",
            "::1",
        )

    def __str__(self) -> str:
        """The address without any password."""
        parts = urlsplit(self.uri)
        if "@" not in parts.netloc:
            return self.uri
        return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))
