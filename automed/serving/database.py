"""``cases.sqlite``, beside a search's results. docs/reference/results.md describes its tables."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from automed.errors import InputError
from automed.results.folder import ResultsFolder

FORMAT = 2
FILE = "cases.sqlite"

# Format 1. It is upgraded by the first change, so that reading needs no right to write.
_TABLES = """
CREATE TABLE study (
    search_id TEXT NOT NULL,
    columns TEXT NOT NULL
);
CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    saved TEXT NOT NULL,
    patient TEXT,
    digest TEXT,
    generation INTEGER NOT NULL,
    probabilities TEXT NOT NULL,
    called TEXT NOT NULL,
    warning TEXT NOT NULL,
    spacing REAL,
    outline TEXT,
    features TEXT NOT NULL
);
CREATE TABLE diagnoses (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id INTEGER NOT NULL,
    entered TEXT NOT NULL,
    source TEXT NOT NULL,
    diagnosis TEXT
);
CREATE INDEX diagnoses_by_case ON diagnoses (case_id, id);
CREATE TABLE generations (
    number INTEGER PRIMARY KEY,
    started TEXT NOT NULL,
    through INTEGER NOT NULL,
    rival INTEGER,
    state TEXT NOT NULL,
    verdict TEXT
);
CREATE TABLE switches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    made TEXT NOT NULL,
    generation INTEGER NOT NULL
)
"""
_TO_FORMAT_2 = "ALTER TABLE cases ADD COLUMN signature TEXT", "PRAGMA user_version = 2"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """Each transaction opens its own connection, so any thread or process may use it."""

    def __init__(self, root: ResultsFolder) -> None:
        self.path = root.path / FILE
        # SQLite waits for its lock by sleeping and retrying, which is unfair among many threads.
        self._turn = threading.RLock()
        try:
            self._create_or_check(root)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} cannot be used ({error}). Make its folder writable, or restore the "
                "file from a backup."
            ) from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """When the block has ended, its changes are on the disk."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            for statement in _TO_FORMAT_2 if _format(connection) == 1 else ():
                connection.execute(statement)
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._turn, closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
            connection.row_factory = sqlite3.Row
            # EXTRA is FULL, and also syncs the folder once the journal has gone.
            for pragma in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON"):
                connection.execute(f"PRAGMA {pragma}")
            connection.execute(begin)
            yield connection

    def _create_or_check(self, root: ResultsFolder) -> None:
        header = root.header
        with self.reading() as connection:
            is_new = not _format(connection)
        with self.writing() if is_new else self.reading() as connection:
            if not _format(connection):
                for statement in _TABLES.split(";"):
                    connection.execute(statement)
                columns = json.dumps(root.model().schema.columns, ensure_ascii=False)
                connection.execute("INSERT INTO study VALUES (?, ?)", (header.search_id, columns))
                first = header.started.isoformat(timespec="seconds")
                connection.execute(
                    "INSERT INTO generations VALUES (1, ?, 0, NULL, 'accepted', NULL)", (first,)
                )
                connection.execute("INSERT INTO switches VALUES (1, ?, 1)", (first,))
                for statement in _TO_FORMAT_2:
                    connection.execute(statement)
            if _format(connection) > FORMAT:
                raise InputError(f"{self.path} comes from a newer automed. Upgrade to open it.")
            study = connection.execute("SELECT * FROM study").fetchone()
        if study["search_id"] != header.search_id:
            raise InputError(
                f"{self.path} holds the cases of a different search. Move it, "
                "and any folder named generations, back to that search's results."
            )
        self.columns: list[str] = json.loads(study["columns"])


def _format(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]
