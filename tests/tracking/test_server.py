"""Against a real MLflow server on loopback."""

import sqlite3
import threading
from contextlib import chdir, closing
from urllib.request import urlopen

import mlflow
import pytest

import automed
from automed.tracking.location import Location, UnusableStore
from automed.tracking.replay import replay
from automed.tracking.store import TESTED_REVISIONS, Store, revision
from automed.tracking.ui import running_ui

pytestmark = pytest.mark.slow

SPACE = (
    "classifier: {lda: , svm: {kernel: banana}}\nportfolio: [{classifier: lda}, {classifier: svm}]"
)


def trials_in(uri):
    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    own = ("automed.key", "mlflow.parentRunId")
    return sorted(
        (
            run.info.run_name,
            (run.info.status, run.info.start_time, run.info.end_time, run.info.lifecycle_stage),
            sorted((run.data.params | run.data.metrics).items()),
            sorted(tag for tag in run.data.tags.items() if tag[0] not in own),
        )
        for run in runs
        if "trial" in run.data.tags
    )


def rows_by_table(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        count = 'SELECT count(*) FROM "{}"'.format
        return {name: connection.execute(count(name)).fetchone() for (name,) in tables.fetchall()}


def test_a_search_outlives_its_server_and_is_logged_later(
    tmp_path, make_cohort, free_port, monkeypatch, caplog
):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    (tmp_path / "space.yaml").write_text(SPACE, encoding="utf-8")
    options = {"target": "diagnosis", "space": "space.yaml", "trials": 2, "folds": 2, "jobs": 1}
    with chdir(tmp_path):
        first = automed.search(make_cohort(), **options)
        assert first.summary.failed_trials == 3
        assert "next search from here logs what is missing" in caplog.text

        local = Store(Location.of(tmp_path / "local.db"))
        (tmp_path / "server.db").write_bytes((tmp_path / "local.db").read_bytes())
        with running_ui(Location.of(tmp_path / "server.db"), port):
            second = automed.search(make_cohort(), **options, seed=1)
            served, store = trials_in(address), Store(Location(address))
            assert len(served) == first.summary.trials + second.summary.trials
            failed = [tags for _, run, _, tags in served if run[0] == "FAILED"]
            assert ["banana" in str(tags) for tags in failed] == [True] * 6
            replay(store, first.folder)
            assert trials_in(address) == served
            assert store.client.list_artifacts(second.folder.tracked.run_id)

            # Writing straight into SQLite gives what MLflow's own client gives.
            assert revision(local.location.database) in TESTED_REVISIONS
            for result in (first, second, first):
                replay(local, result.folder)
            assert trials_in(local.location.uri) == served
            assert rows_by_table("local.db") == rows_by_table("server.db")

            check_as_another_host(store, first.folder, monkeypatch)
            with urlopen(address) as page:
                assert b"machine_learning" in page.read()
            with pytest.raises(UnusableStore, match="Correct MLFLOW_TRACKING_URI"):
                Store(Location(f"{address}/no/mlflow/here"))


def check_as_another_host(store, folder, monkeypatch):
    """It gets no files unasked, several requests at once, and a count of what is done."""
    header = folder.header.model_copy(update={"search_id": "elsewhere"})
    monkeypatch.setattr(Location, "is_on_this_machine", False)
    monkeypatch.setattr(type(folder), "header", header)
    threads, counts, log_batch = set(), [], store.client.log_batch

    def noting_the_thread(*arguments):
        threads.add(threading.get_ident())
        return log_batch(*arguments)

    monkeypatch.setattr(store.client, "log_batch", noting_the_thread)
    run = replay(store, folder, progress=lambda done, _: counts.append(done))
    assert len(threads) > 2
    assert counts == list(range(1, folder.summary.trials + 1))
    assert not store.client.list_artifacts(run.info.run_id)
    replay(store, folder, upload_artifacts=True)
    assert store.client.list_artifacts(run.info.run_id)


@pytest.mark.parametrize(
    ("uri", "is_local"),
    [
        ("sqlite:///runs.db", True),
        ("http://localhost:5000", True),
        ("http://localhost.example.org", False),
        ("postgresql://me:secret@db.example.org/runs", False),
        ("databricks", False),
    ],
)
def test_which_stores_are_on_this_machine(uri, is_local):
    assert Location(uri).is_on_this_machine == is_local
    assert "secret" not in str(Location(uri))
