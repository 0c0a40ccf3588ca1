"""Opening an MLflow store, and writing finished runs to it exactly once."""

import errno
import itertools
import logging
import re
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, uuid4, uuid5

import mlflow
from filelock import FileLock
from mlflow.entities import Experiment, Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from sqlalchemy.exc import OperationalError

from automed.files import WORKING, replacing
from automed.tracking.entries import KEY, RunEntry
from automed.tracking.location import Location

# Add a revision only once tests/tracking has shown that direct writes equal the client's on it.
TESTED_REVISIONS = ("a8f7c2d654e9",)

_DATA_KEY = "automed.data"  # An experiment keeps this tag when a user renames it.
_REQUESTS_AT_ONCE = 8


def create(database: Path) -> None:
    """Build the database elsewhere and copy it, since a half-created one cannot be opened."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder) / "mlflow.db"
        mlflow.MlflowClient(Location.of(draft).uri)
        with replacing(database) as temporary:  # A copy, as Windows cannot move an open file.
            temporary.write_bytes(draft.read_bytes())


def revision(database: Path) -> str | None:
    with _transaction(database) as connection:
        if connection.execute("PRAGMA table_info(alembic_version)").fetchall():
            return connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
    return None


def move_artifacts(database: Path, experiment: Experiment, new: str) -> None:
    """Point an experiment, its runs and its models at the folder where their files now are."""
    move = "UPDATE {0} SET {1} = :new || substr({1}, length(:old) + 1) WHERE instr({1}, :old) = 1"
    values = {"old": experiment.artifact_location, "new": new, "id": experiment.experiment_id}
    with _transaction(database) as connection:
        for table in ("experiments", "runs", "logged_models"):
            column = "artifact_location"
            if table == "runs":
                column = "artifact_uri"
            connection.execute(move.format(table, column) + " AND experiment_id = :id", values)


def insert_runs(database: Path, experiment: Experiment, entries: Iterable[RunEntry]) -> None:
    """Insert runs in one transaction. MLflow's client is slower than most trials."""
    with _transaction(database) as connection:
        for entry in entries:
            run = uuid5(NAMESPACE_URL, f"{experiment.experiment_id}/{entry.key}").hex
            started = round(entry.started * 1000)
            ended = round(entry.ended * 1000)
            artifacts = f"{experiment.artifact_location}/{run}/artifacts"
            connection.execute(
                "INSERT OR IGNORE INTO runs (run_uuid, name, experiment_id, status, start_time, "
                "end_time, artifact_uri, user_id, source_type, lifecycle_stage) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, 'unknown', 'UNKNOWN', 'active')",
                (
                    run,
                    entry.name,
                    experiment.experiment_id,
                    entry.status,
                    started,
                    ended,
                    artifacts,
                ),
            )
            for table, pairs in (("params", entry.params), ("tags", entry.all_tags)):
                connection.executemany(
                    f"INSERT OR IGNORE INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)",
                    [(run, key, str(value)) for key, value in pairs.items()],
                )
            for table in ("metrics", "latest_metrics"):
                connection.executemany(
                    f"INSERT OR IGNORE INTO {table} (run_uuid, key, value, timestamp, step, is_nan)"
                    " VALUES (?, ?, ?, ?, 0, 0)",
                    [(run, key, value, ended) for key, value in entry.metrics.items()],
                )


@contextmanager
def _transaction(database: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        yield connection


logging.getLogger("mlflow").setLevel(logging.ERROR)


class Store:
    """Raises ``UnusableStore`` if trying again later cannot help."""

    def __init__(self, location: Location) -> None:
        self.location = location
        path = location.database
        try:
            with self.exclusive():
                if path and not path.exists():
                    create(path)
                if path:
                    revision(path)  # Fails at once, where MLflow would retry for minutes.
                self.client = mlflow.MlflowClient(location.uri)
                self.client.search_experiments(max_results=1)
                is_tested = path and revision(path) in TESTED_REVISIONS
                self._tables = None
                if is_tested:
                    self._tables = path
                self._follow_move()
        except Exception as error:
            if _is_temporary(error, location):
                raise
            raise location.unusable(error) from None

    def exclusive(self) -> AbstractContextManager:
        """Keeps two searches from both creating the database, an experiment or a reference run."""
        path = self.location.database
        return FileLock(f"{path}.lock" if path else WORKING / "mlflow.lock")

    def experiment(self, data_key: str) -> Experiment:
        """A data set's experiment. A deleted one is not restored, as that restores its runs."""
        with self.exclusive():
            every = self.client.search_experiments(ViewType.ALL, max_results=10_000)
            for found in every:
                is_ours = found.tags.get(_DATA_KEY, found.name) == data_key
                if is_ours and found.lifecycle_stage == "active" and not self._moved_to(found):
                    if _DATA_KEY not in found.tags:
                        self.client.set_experiment_tag(found.experiment_id, _DATA_KEY, data_key)
                    return found
            names = (f"{data_key} ({number})" for number in itertools.count(2))
            taken = {each.name for each in every}
            name = next(each for each in itertools.chain([data_key], names) if each not in taken)
            # Without this tag the UI takes the experiment for one about language models.
            tags = {"mlflow.experimentKind": "custom_model_development", _DATA_KEY: data_key}
            folder = self._artifacts_folder(uuid4().hex[:8])
            created = self.client.create_experiment(name, folder.as_uri() if folder else None, tags)
            return self.client.get_experiment(created)

    def stays_on_this_machine(self, run: Run) -> bool:
        """A model may hold rows, and a local store can still send its artifacts to a bucket."""
        artifacts = urlsplit(run.info.artifact_uri)
        is_path = len(artifacts.scheme) <= 1  # One letter is a Windows drive.
        is_local = is_path or artifacts.scheme in ("file", "mlflow-artifacts")
        if not (self.location.is_on_this_machine and is_local and not artifacts.netloc):
            return False
        return not self._moved_to(self.client.get_experiment(run.info.experiment_id))

    def run(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def runs(self, experiment: Experiment, tag: str, value: str) -> dict[str, Run]:
        """The runs by key. Deleted runs are included, so that they are not logged again."""
        found: dict[str, Run] = {}
        token = None
        wanted = f"tags.`{tag}` = '{value}'"
        while True:
            page = self.client.search_runs(
                [experiment.experiment_id], wanted, ViewType.ALL, page_token=token
            )
            found |= {run.data.tags[KEY]: run for run in page if KEY in run.data.tags}
            if not (token := page.token):
                return found

    def begin(self, experiment: Experiment, entry: RunEntry) -> Run:
        """The run with the entry's key, created if there is none."""
        found = self.runs(experiment, KEY, entry.key).get(entry.key)
        return found or self._create(experiment, entry)

    def complete(self, run: Run, entry: RunEntry) -> None:
        ended = round(entry.ended * 1000)
        metrics = [Metric(name, value, ended, 0) for name, value in entry.metrics.items()]
        params = [Param(name, str(value)) for name, value in entry.params.items()]
        self.client.log_batch(run.info.run_id, metrics, params)
        self.client.set_terminated(run.info.run_id, entry.status, ended)

    def log(
        self, experiment: Experiment, entries: Iterable[RunEntry], known: dict[str, Run]
    ) -> Iterator[Sequence[RunEntry]]:
        """Log the entries that are missing or unfinished in ``known``. Yield each logged batch."""
        pending = [each for each in entries if each.key not in known or is_open(known[each.key])]

        def send(entry: RunEntry) -> Sequence[RunEntry]:
            self.complete(known.get(entry.key) or self._create(experiment, entry), entry)
            return [entry]

        if self._tables and not any(entry.key in known for entry in pending):
            insert_runs(self._tables, experiment, pending)
            yield pending
            return
        with ThreadPoolExecutor(1 if self.location.database else _REQUESTS_AT_ONCE) as threads:
            yield from threads.map(send, pending)

    def _create(self, experiment: Experiment, entry: RunEntry) -> Run:
        started = round(entry.started * 1000)
        return self.client.create_run(experiment.experiment_id, started, entry.all_tags)

    def _artifacts_folder(self, name: str) -> Path | None:
        return self.location.database and self.location.database.parent / "mlruns" / name

    def _moved_to(self, experiment: Experiment) -> Path | None:
        """MLflow stores absolute paths, which go stale when a working folder is moved or copied."""
        stored = experiment.artifact_location
        match = re.fullmatch(r"(?:file:|/).*/mlruns/(\w+)", stored)
        here = None
        if match:
            here = self._artifacts_folder(match[1])
        if here is None or stored == here.as_uri():
            return None
        there = Path(local_file_uri_to_path(stored))
        if here != there and (here.exists() or not there.exists()):
            return here
        return None

    def _follow_move(self) -> None:
        if self._tables:
            for experiment in self.client.search_experiments(ViewType.ALL):
                if here := self._moved_to(experiment):
                    move_artifacts(self._tables, experiment, here.as_uri())


def is_open(run: Run) -> bool:
    """Whether a run was begun, and neither completed nor deleted."""
    return run.info.status == "RUNNING" and run.info.lifecycle_stage == "active"


def _is_temporary(error: Exception, location: Location) -> bool:
    """Whether the error is temporary: the store is unreachable, busy or out of disk space."""
    if location.is_server:
        status = 400
        if isinstance(error, MlflowException):
            status = error.get_http_status_code()
        return status >= 500 or status == 429
    if location.database:
        codes = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        cause = getattr(error, "orig", error)
        is_full = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return is_full or getattr(cause, "sqlite_errorcode", 0) & 0xFF in codes
    return isinstance(error, OperationalError)
