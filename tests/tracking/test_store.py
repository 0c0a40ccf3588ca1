"""A local store, as users move, edit and damage it. It starts as one that 0.1.0 wrote."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from automed.results.folder import ResultsFolder
from automed.tracking.location import Location, UnusableStore
from automed.tracking.replay import replay
from automed.tracking.store import TESTED_REVISIONS, Store, revision
from automed.tracking.ui import find_run

PAPER = "- {dataset: cohort, name: Smith, metrics: {roc_auc: 0.8}}"
pytestmark = pytest.mark.filterwarnings("ignore:This model was made with")


@pytest.fixture
def folder(released):
    Path("published.yaml").write_text(PAPER, encoding="utf-8")
    return ResultsFolder.open(Path(released["signature"]["folder"]))


@pytest.fixture
def another(folder):
    """A second search of the same rows, which has not been logged."""
    copy = ResultsFolder(Path(shutil.copytree(folder.path, "results/another")))
    header = copy.record / "search.json"
    header.write_bytes(header.read_bytes().replace(folder.header.search_id.encode(), b"another"))
    (copy.record / "tracked.json").unlink()
    return copy


def active(store, experiment_id):
    return [run.data.tags["kind"] for run in store.client.search_runs([experiment_id])]


def test_a_moved_folder_keeps_its_files_inside(released, another, tmp_path_factory, monkeypatch):
    old = ResultsFolder.open(Path(released["views"]["folder"]))
    outside = tmp_path_factory.mktemp("outside")
    name = "what 100%20 #1" if sys.platform == "win32" else "what? 100%20 #1"
    monkeypatch.chdir(shutil.copytree(".", outside / name))
    store = Store(Location.current())
    run = replay(store, another)
    assert [path.name for path in outside.iterdir()] == [name]
    assert not Path("/path/to").exists()
    assert Path("mlruns", "1", run.info.run_id, "artifacts", "model.pkl").is_file()
    assert store.client.list_artifacts(old.tracked.run_id)
    assert find_run(old.tracked.run_id)[0].path == old.path

    (model,) = store.client.search_logged_models([run.info.experiment_id])
    assert (model.status, model.source_run_id) == ("READY", run.info.run_id)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.location.uri)
    loaded = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    risks = loaded.predict(pd.read_csv("new.csv"))["probability"]
    np.testing.assert_allclose(risks, np.array(released["signature"]["expected"])[:, 1])


def test_a_renamed_experiment_keeps_its_papers_and_gets_the_next_search(folder, another):
    store = Store(Location.current())
    store.client.rename_experiment(store.experiment(folder.header.data_key).experiment_id, "thesis")
    assert replay(store, another).info.experiment_id == "1"
    assert (active(store, "1").count("search"), active(store, "1").count("reference")) == (2, 1)


def test_what_a_user_deleted_stays_deleted(folder, another):
    store = Store(Location.current())
    replay(store, folder)
    store.client.delete_experiment("1")
    assert replay(store, folder).info.lifecycle_stage == "deleted"
    kinds = active(store, replay(store, another).info.experiment_id)
    assert (kinds.count("search"), kinds.count("reference"), len(kinds)) == (1, 1, 26)
    assert active(store, "1") == []


def test_an_untested_schema_is_written_through_the_client(another, monkeypatch):
    assert revision(Path("mlflow.db")) in TESTED_REVISIONS
    monkeypatch.setattr("automed.tracking.store.TESTED_REVISIONS", ())
    monkeypatch.setattr("automed.tracking.store.insert_runs", None)
    monkeypatch.setattr("automed.tracking.store.move_artifacts", None)
    store = Store(Location.current())
    assert len(active(store, replay(store, another).info.experiment_id)) == 26
    assert not Path("/path/to").exists()


def from_a_later_mlflow(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'later'")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: (path.unlink(), path.mkdir()),
        from_a_later_mlflow,
    ],
)
def test_a_database_that_can_never_work_is_said_to_be_so(released, damage):
    damage(Path("mlflow.db"))
    with pytest.raises(UnusableStore, match=r"Repair .*mlflow\.db, or move it away"):
        Store(Location.current())


@pytest.mark.parametrize("uri", ["./mlruns", "sqlte://me:secret@localhost/runs"])
def test_so_is_an_address(released, uri):
    with pytest.raises(UnusableStore, match="Correct MLFLOW_TRACKING_URI") as refused:
        Store(Location(uri))
    assert "secret" not in str(refused.value)
