"""Opening an MLflow store, and writing finished runs to it exactly once."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, uuid5

import mlflow
from filelock import FileLock
from mlflow.entities import Experiment, Metric, Param, Run

from automed.files import WORKING, replacing
from automed.tracking.location import Location
from automed.tracking.ui import VIEW_TAG

KEY = "automed.key"
PARENT = "mlflow.parentRunId"
logging.getLogger("mlflow").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Entry:
    """A run to log. No other run of its experiment has the same ``key``. Times are in seconds."""

    key: str
    name: str
    started: float
    ended: float
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    status: str = "FINISHED"

    @property
    def all_tags(self) -> dict[str, str]:
        return self.tags | {KEY: self.key, "mlflow.runName": self.name}


class Store:
    def __init__(self, location: Location) -> None:
        self.location = location
        with self.exclusive():
            if location.database and not location.database.exists():
                _create(location.database)
            self.client = mlflow.MlflowClient(location.uri)

    def exclusive(self) -> AbstractContextManager:
        """Keeps two searches from both creating the database, an experiment or a reference run."""
        database = self.location.database
        return FileLock(f"{database}.lock") if database else FileLock(WORKING / "mlflow.lock")

    def experiment(self, name: str) -> Experiment:
        with self.exclusive():
            found = self.client.get_experiment_by_name(name)
            if found is None:
                # Without this tag the UI takes the experiment for one about language models.
                tags = {"mlflow.experimentKind": "custom_model_development"} | VIEW_TAG
                return self.client.get_experiment(self.client.create_experiment(name, tags=tags))
            if found.lifecycle_stage == "deleted":
                self.client.restore_experiment(found.experiment_id)
            return found

    def stays_on_this_machine(self, run: Run) -> bool:
        """Models hold training rows, and a local store can still send its artifacts to a bucket."""
        artifacts = urlsplit(run.info.artifact_uri)
        is_path = len(artifacts.scheme) <= 1  # One letter is a Windows drive.
        is_local = is_path or artifacts.scheme in ("file", "mlflow-artifacts")
        return self.location.is_on_this_machine and is_local and not artifacts.netloc

    def runs(self, experiment: Experiment, tag: str, value: str) -> Iterator[Run]:
        """Deleted runs too: what a user has removed is not logged again."""
        token = None
        while True:
            page = self.client.search_runs(
                [experiment.experiment_id],
                f"tags.`{tag}` = '{value}'",
                mlflow.entities.ViewType.ALL,
                page_token=token,
            )
            yield from page
            if not (token := page.token):
                return

    def begin(self, experiment: Experiment, entry: Entry) -> Run:
        """The run with the entry's key, created if there is none."""
        return next(self.runs(experiment, KEY, entry.key), None) or self._create(experiment, entry)

    def complete(self, run: Run, entry: Entry) -> None:
        ended = round(entry.ended * 1000)
        metrics = [Metric(name, value, ended, 0) for name, value in entry.metrics.items()]
        params = [Param(name, str(value)) for name, value in entry.params.items()]
        self.client.log_batch(run.info.run_id, metrics, params)
        self.client.set_terminated(run.info.run_id, entry.status, ended)

    def log(self, experiment: Experiment, entries: Sequence[Entry], known: dict[str, Run]) -> None:
        """Log the entries, except for those that ``known``, by key, shows to be complete."""
        if self.location.database:
            _insert(self.location.database, experiment, entries)
            return
        for entry in entries:
            run = known.get(entry.key) or self._create(experiment, entry)
            if run.info.status == "RUNNING":
                self.complete(run, entry)

    def _create(self, experiment: Experiment, entry: Entry) -> Run:
        started = round(entry.started * 1000)
        return self.client.create_run(experiment.experiment_id, started, entry.all_tags)


def _create(database: Path) -> None:
    """A database whose creation is cut short can never be opened, so build it elsewhere."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder) / "mlflow.db"
        mlflow.MlflowClient(f"sqlite:///{draft.as_posix()}")
        with replacing(database) as temporary:  # A copy, as Windows cannot move an open file.
            temporary.write_bytes(draft.read_bytes())


def _insert(database: Path, experiment: Experiment, entries: Sequence[Entry]) -> None:
    """Write runs in one transaction. MLflow's client takes as long for a run as a trial does."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:

        def insert(table: str, **row: object) -> int:
            marks = ", ".join("?" * len(row))
            sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
            return connection.execute(sql, list(row.values())).rowcount

        for entry in entries:
            run = uuid5(NAMESPACE_URL, f"{experiment.name}/{entry.key}").hex
            ended = round(entry.ended * 1000)
            is_new = insert(
                "runs",
                run_uuid=run,
                name=entry.name,
                experiment_id=experiment.experiment_id,
                user_id="unknown",
                source_type="UNKNOWN",
                status=entry.status,
                start_time=round(entry.started * 1000),
                end_time=ended,
                lifecycle_stage="active",
                artifact_uri=f"{experiment.artifact_location}/{run}/artifacts",
            )
            if not is_new:
                continue
            for table, pairs in (("params", entry.params), ("tags", entry.all_tags)):
                for key, value in pairs.items():
                    insert(table, run_uuid=run, key=key, value=str(value))
            for table in ("metrics", "latest_metrics"):
                for key, value in entry.metrics.items():
                    insert(
                        table, run_uuid=run, key=key, value=value, timestamp=ended, step=0, is_nan=0
                    )
