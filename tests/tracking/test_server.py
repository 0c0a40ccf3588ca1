"""Against a real ``mlflow server`` on loopback."""

from contextlib import chdir

import mlflow
import pytest

import automed
from automed.tracking.location import Location
from automed.tracking.replay import replay
from automed.tracking.store import Store
from automed.tracking.ui import running_ui

SPACE = (
    "classifier: {lda: , svm: {kernel: banana}}\nportfolio: [{classifier: lda}, {classifier: svm}]"
)


def trials_in(uri):
    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return sorted(
        (
            run.info.run_name,
            (run.info.status, run.info.start_time, run.info.end_time),
            sorted((run.data.params | run.data.metrics).items()),
            [run.data.tags.get(tag) for tag in ("fold", "cause", "kind")],
        )
        for run in runs
        if "trial" in run.data.tags
    )


def test_a_search_outlives_its_server_and_is_logged_later(
    tmp_path, make_cohort, free_port, monkeypatch, caplog
):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    (tmp_path / "space.yaml").write_text(SPACE, encoding="utf-8")
    options = {"target": "diagnosis", "space": "space.yaml", "trials": 2, "jobs": 1}
    with chdir(tmp_path):
        first = automed.search(make_cohort(), **options)
        assert (first.summary.trials, first.summary.failed_trials) == (18, 6)
        assert "next search from here logs what is missing" in caplog.text

        with running_ui(Location(f"sqlite:///{(tmp_path / 'server.db').as_posix()}"), port):
            second = automed.search(make_cohort(), **options, seed=1)
            served, store = trials_in(address), Store(Location(address))
            assert len(served) == 36
            assert (
                sum("banana" in str(tags) and run[0] == "FAILED" for _, run, _, tags in served)
                == 12
            )
            replay(store, first.folder, upload_artifacts=False)
            assert trials_in(address) == served
            assert store.client.list_artifacts(second.folder.tracked.run_id)

            # The same server, as if it were on another host.
            monkeypatch.setattr(Location, "is_on_this_machine", False)
            header = first.folder.header.model_copy(update={"search_id": "elsewhere"})
            with monkeypatch.context() as patched:
                patched.setattr(type(first.folder), "header", header)
                replay(store, first.folder, upload_artifacts=False)
                assert not store.client.list_artifacts(first.folder.tracked.run_id)
                replay(store, first.folder, upload_artifacts=True)
                assert store.client.list_artifacts(first.folder.tracked.run_id)

        # Writing straight into SQLite gives what MLflow's own client gives.
        local = Location(f"sqlite:///{(tmp_path / 'local.db').as_posix()}")
        for result in (first, second, first):
            replay(Store(local), result.folder, upload_artifacts=False)
        assert trials_in(local.uri) == served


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
