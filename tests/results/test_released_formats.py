"""What a release stored must open in every later one. Never remake these archives: add to them.

All are from synthetic data. format-1 and finetune-1 are results folders: a stack of one of every
classifier, and a tiny network. working-folder-1 has several searches and their MLflow store, and
working-folder-2 has the same in format 2, with ComBat, retests, survival and a later cohort.
"""

import pickle
import shutil
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from automed import InputError, SearchResult
from automed.assessment.searching import view_columns
from automed.files import read_json, write_json
from automed.observer import Observer
from automed.renamed import unpickled
from automed.reporting.charts import Chart
from automed.reporting.leaderboard import boards, searches_of
from automed.results.folder import ResultsFolder
from automed.tracking.location import Location
from automed.tracking.store import Store
from automed.workflows.describing import update_report
from automed.workflows.export import export
from automed.workflows.refit import refit as fit_again
from automed.workflows.report import report

pytestmark = pytest.mark.slow


@pytest.fixture(params=["format-1", "finetune-1"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), "results")
    return ResultsFolder.open(Path("results"))


@pytest.mark.filterwarnings("ignore:This model was made with")
def test_the_stored_model_and_its_refit_predict_as_they_did(folder):
    new = pd.read_csv(folder.path / "new.csv")
    refit = export(str(folder.path), Path("refit.pkl"))
    slack = 0.02 if folder.header.training else 0  # A network's precision depends on the CPU.
    stored = folder.model().predict_proba(new)[:, 1]
    np.testing.assert_allclose(stored, new["expected"], rtol=1e-6, atol=slack)
    np.testing.assert_allclose(refit.predict_proba(new)[:, 1], new["expected"], atol=0.02)


def test_the_record_is_enough_to_write_the_report(folder):
    update_report(folder, Observer())
    auc = f"{folder.summary.estimate['roc_auc'].value:.3f}"
    assert auc in (folder.path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore:This model was made with")
@pytest.mark.parametrize("name", ["signature", "views", "images", "three-classes"])
def test_a_released_search_predicts_exports_and_reports(released, name):
    search = released[name]
    folder, new = ResultsFolder.open(Path(search["folder"])), pd.read_csv(search["new"])
    stored = pickle.loads(folder.model_path.read_bytes())
    np.testing.assert_allclose(stored.predict_proba(new), search["expected"], rtol=1e-6)
    refit = export(search["folder"], Path("refit.pkl"))
    np.testing.assert_allclose(refit.predict_proba(new), search["expected"], atol=0.02)
    update_report(folder, Observer())
    auc = f"{folder.summary.estimate['roc_auc'].value:.3f}"
    assert auc in folder.report_path.read_text(encoding="utf-8")


def test_the_view_of_a_released_search_is_exported(released):
    search = released["views"]
    view = ResultsFolder.open(Path(search["folder"])).header.settings.views[0]
    model, new = (
        export(search["folder"], Path("view.pkl"), view=view.name),
        pd.read_csv(search["new"]),
    )
    assert model.needed == view_columns(
        view.patterns, ResultsFolder(Path(search["folder"])).inputs.data()
    )
    assert np.ptp(model.predict_proba(new[model.needed])[:, 1]) > 0


def test_released_searches_are_listed(released):
    rows = [row for board in boards(searches_of(None)).values() for row in board]
    finished = [each["folder"] for each in released.values() if "expected" in each]
    assert sorted(Path(row.name).as_posix() for row in rows) == sorted(finished)


@pytest.mark.filterwarnings("ignore:This model was made with")
def test_a_released_mlflow_store_opens_and_its_model_predicts(released):
    search = released["signature"]
    tracked = ResultsFolder.open(Path(search["folder"])).tracked
    assert Store(Location.current()).client.get_run(tracked.run_id).data.metrics["trials"] == 24
    model = mlflow.pyfunc.load_model(f"mlruns/1/{tracked.run_id}/artifacts/model")
    risks = model.predict(pd.read_csv(search["new"]))["probability"]
    np.testing.assert_allclose(risks, np.array(search["expected"])[:, 1], rtol=1e-6)


def test_format_1_is_migrated_as_it_is_read(released):
    folder = ResultsFolder.open(Path(released["signature"]["folder"]))
    header = folder.header
    assert (header.format, header.version, header.audit.patients) == (3, "0.1.0", 50)
    assert {name for name in header.given if "." not in name} == {"space", "trials", "max_features"}
    assert read_json(folder.record / "search.json")["format"] == 1


def test_a_class_is_opened_from_where_it_has_moved(monkeypatch):
    renamed = {"old.module": "pathlib", "old.module:Table": "pandas:DataFrame"}
    monkeypatch.setattr("automed.renamed.RENAMED", renamed)
    assert unpickled(b"cold.module\nPath\n.") is Path
    assert unpickled(b"cold.module\nTable\n.") is pd.DataFrame


def test_a_later_format_asks_for_an_upgrade(folder):
    path = folder.path / "summary.json"
    write_json(path, read_json(path) | {"format": 99})
    with pytest.raises(InputError, match="newer automed"):
        _ = folder.summary


@pytest.fixture
def format_2(tmp_path, monkeypatch):
    """Enter a working folder that 0.2.0 left. Its searches by name."""
    archive = Path(__file__).with_name("working-folder-2.tar.xz")
    shutil.unpack_archive(archive, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return read_json(Path("searches.json"))


@pytest.mark.filterwarnings("ignore:This model was made with")
@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("sites", ["External cohorts", "Harmonisation", "Reproducibility of the features"]),
        ("signature", ["The signature", "The model of each view", "Harmonisation"]),
        ("survival", ["External test"]),
        ("competing", ["The signature"]),
        ("images", ["What matters in the data"]),
    ],
)
def test_format_2_predicts_exports_and_reports(format_2, name, sections, monkeypatch):
    search = format_2[name]
    folder, new = ResultsFolder.open(Path(search["folder"])), pd.read_csv(search["new"])
    before = {path: path.read_bytes() for path in folder.path.rglob("*.*")}
    stored = pickle.loads(folder.model_path.read_bytes())
    # The lesions are discs, whose tilt and concavity 0.2.0 measured as rounding errors.
    allowed = 0.01 if name == "images" else 0
    np.testing.assert_allclose(stored.predict_proba(new), search["expected"], 1e-6, allowed)
    # The archives are from Linux, and XGBoost's random draws depend on the operating system.
    moved = 0.02 if sys.platform == "linux" else 0.1
    np.testing.assert_allclose(fit_again(folder).predict_proba(new), search["expected"], atol=moved)

    monkeypatch.setattr(Chart, "png", Chart(lambda ax: None, 1, 1).png)  # Drawing would take long.
    monkeypatch.setattr(Chart, "svg", "<svg/>")
    report(folder.path, Observer())
    page = folder.report_path.read_text(encoding="utf-8")
    for title in ("Verdict", "Performance", *sections, "Cohort", "Methods", "Reporting checklists"):
        assert f"<h2>{title}</h2>" in page
    assert str(folder.summary.estimate[folder.summary.outcome.headline]) in page
    assert [path for path, content in before.items() if path.read_bytes() != content] == []


def test_format_2_is_found_by_its_command_and_an_unfinished_search_is_kept(format_2, run):
    again = run(Path(), "search", *format_2["sites"]["arguments"], "--jobs", 1)
    assert "has already finished" in again.stdout
    search = format_2["unfinished"]
    log = Path(search["folder"], "record", "trials.jsonl")
    before = log.read_bytes()
    assert (
        "that version can finish it" in run(Path(), "search", *search["arguments"], status=2).stderr
    )
    assert log.read_bytes() == before


def test_a_stored_search_with_the_former_sampler_opens(format_2):
    result = SearchResult(format_2["signature"]["folder"])
    assert result.folder.inputs.space().sampler == "adaptive"
    assert result.study.best_value > 0.5
    assert result.comparison is None


@pytest.mark.filterwarnings("ignore:This model was made with")
def test_an_mlflow_model_of_format_2_predicts(format_2):
    (path,) = Path("mlruns").glob("*/models/*/artifacts")
    search = format_2["signature"]
    risks = mlflow.pyfunc.load_model(str(path)).predict(pd.read_csv(search["new"]))["probability"]
    np.testing.assert_allclose(risks, np.array(search["expected"])[:, 1], rtol=1e-6)
