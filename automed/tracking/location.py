"""Where runs are tracked. This does not import MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from automed.errors import brief

_SQLITE = "sqlite:///"


class UnusableStore(Exception):
    """The store has a permanent error. The message gives the remedy."""


@dataclass(frozen=True)
class Location:
    uri: str

    @classmethod
    def current(cls) -> Self:
        """MLflow's own default, so that a bare ``mlflow ui`` finds the runs."""
        given = cls(os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db")
        if given.database:
            return cls.of(given.database, given.uri.partition("?")[2])
        return given

    @classmethod
    def of(cls, database: Path, query: str = "") -> Self:
        path = re.sub("[%?#]", lambda mark: quote(mark[0]), database.absolute().as_posix())
        return cls(f"{_SQLITE}{path}?{query}".removesuffix("?"))

    @property
    def database(self) -> Path | None:
        path = self.uri.removeprefix(_SQLITE).partition("?")[0]
        if not self.uri.startswith(_SQLITE):
            return None
        return Path(unquote(path))

    @property
    def is_server(self) -> bool:
        return urlsplit(self.uri).scheme in ("http", "https")

    @property
    def is_on_this_machine(self) -> bool:
        loopback = ("localhost", "127.0.0.1", "::1")
        return bool(self.database) or urlsplit(self.uri).hostname in loopback

    def cause(self, error: BaseException) -> str:
        """A library's message in short, without any password."""
        credentials = urlsplit(self.uri).netloc.rpartition("@")[0]
        return brief(Exception(str(error).replace(f"//{credentials}@", "//")))

    def unusable(self, error: BaseException) -> UnusableStore:
        remedy = "Correct MLFLOW_TRACKING_URI and its credentials, or unset it to use ./mlflow.db."
        if self.database:
            remedy = f"Repair {self.database}, or move it away: `automed ui` then makes a new one."
        return UnusableStore(f"MLflow cannot use {self} ({self.cause(error)}). {remedy}")

    def __str__(self) -> str:
        """The address without any password."""
        parts = urlsplit(self.uri)
        if "@" not in parts.netloc:
            return self.uri
        return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))
