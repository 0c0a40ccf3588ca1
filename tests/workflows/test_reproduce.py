import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automed.errors import InputError
from automed.observer import Observer
from automed.options import ReproduceOptions
from automed.papers.cohort import resolved
from automed.papers.paper import load_paper
from automed.reporting.findings import figure_text
from automed.tracking.location import Location
from automed.workflows import reproduce as workflow

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    labels = np.arange(60) % 2
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)) + labels[:, None])
    table = table.add_prefix("x").assign(image=[f"slide-{row}" for row in range(60)])
    table.assign(ill=labels).to_csv("cohort.csv", index=False)
    table.assign(ill=["control", "a", "b"] * 20).to_csv("three.csv", index=False)
    table.assign(ill=["c", "a", "b"] * 20).to_csv("unnamed.csv", index=False)


def reproduce(paper, **options):
    options = ReproduceOptions.parse({"jobs": 1} | options)
    return workflow.reproduce_paper(paper, options, Observer(), time.time())


def opened_for(name, **options):
    paper = load_paper(name)
    options = resolved(paper, ReproduceOptions.parse({"jobs": 1} | options))
    return workflow.open_for(paper, options, Observer())[1]


def test_a_stand_in_reaches_the_files_the_report_and_mlflow_once(monkeypatch):
    from automed.tracking.entries import PARENT
    from automed.tracking.store import Store
    from automed.tracking.ui import find_run

    options = {"data": "cohort.csv", "target": "ill", "id": "image", "out": "out"}
    options |= {"space": "sfs-svm", "trials": 2, "folds": 2}
    folder, first = reproduce("sfs-svm", splits=2, **options)

    table = pd.read_csv(folder.path / "reproduction.csv", dtype=str)
    assert table.columns[2] == "Reported (not comparable)"
    assert table.iloc[0, :3].tolist() == ["SFS-SVM", "AUC", "0.9839"]
    assert table.iloc[0, 5] == figure_text(folder.summary.estimate["roc_auc"])
    assert first.lines[0].leak_free.low > 0.5
    notes = (folder.path / "reproduction.txt").read_text(encoding="utf-8")
    assert "Stand-in" in notes
    assert "reached its reported figure" not in notes
    assert table.iloc[0, 3] in (folder.path / "report.html").read_text(encoding="utf-8")
    assert [path.name for path in folder.path.rglob("*.pkl")] == ["model.pkl"]

    # A second run takes the stored table, and adds nothing to MLflow.
    monkeypatch.setattr(workflow, "run_pipelines", None)
    monkeypatch.setattr(workflow, "search_cohort", lambda *_: type("Done", (), {"folder": folder}))
    assert reproduce("sfs-svm", splits=2, **options)[1] == first
    store = Store(Location.current())
    (run,) = store.runs(store.experiment(folder.header.data_key), "kind", "reproduction").values()
    assert all(name.startswith("stand_in.") for name in run.data.metrics)
    assert run.data.metrics["stand_in.leak_free.SFS-SVM.roc_auc"] == first.lines[0].leak_free.value
    trials = pd.read_csv(folder.path / "reproduction_trials.csv")
    assert trials["study"].value_counts().to_dict() == {
        f"{name}-{number}": 2 for name in ("protocol1", "leak_free") for number in (1, 2)
    }
    fits = store.runs(store.experiment(folder.header.data_key), PARENT, run.info.run_id).values()
    logged = [fit.data.metrics.get("protocol1_selection_score") for fit in fits]
    own = [value for line in first.lines if line.metric == "accuracy" for value in line.own]
    assert len(fits) == 8 and sorted(filter(None, logged)) == pytest.approx(sorted(own))
    with pytest.raises(InputError, match="a paper's method, which has no model"):
        find_run(next(iter(fits)).info.run_id)

    with pytest.raises(InputError, match="holds the reproduction of sfs-svm"):
        reproduce("bpso-svm", **options)


@pytest.mark.parametrize(
    ("paper", "options", "told"),
    [
        ("sfs", {}, "Choose from bpso-svm"),
        ("bpso-svm", {}, "needs --data"),
        ("bpso-svm", {"data": "absent.csv"}, "absent.csv does not exist"),
        ("bpso-svm", {"data": "wdbc", "splits": 3}, "Leave out --splits"),
        ("sfs-svm", {"grid": 3}, "Leave out --grid"),
        ("sfs-svm", {"splits": 0}, "splits"),
        ("sfs-svm", {"data": "unnamed.csv", "target": "ill"}, "with --normal"),
    ],
)
def test_bad_input_is_told_before_any_search(paper, options, told):
    with pytest.raises(InputError, match=told):
        reproduce(paper, **options)
    assert not Path("results").exists()


def test_a_mistake_in_the_users_papers_is_told_before_the_search():
    Path("published.yaml").write_text("- {dataset: wdbc, name: A}", encoding="utf-8")
    with pytest.raises(InputError, match="entry 1: metrics"):
        reproduce("sfs-svm")
    assert not Path("results").exists()


def test_only_the_papers_own_data_are_comparable():
    assert opened_for("sfs-svm").is_papers_own
    assert not opened_for("bpso-svm", data="wdbc").is_papers_own
    assert not opened_for("sfs-svm", data="cohort.csv", target="ill").is_papers_own


def test_an_official_test_set_follows_the_training_rows_as_other_patients():
    table = pd.read_csv("cohort.csv").drop(columns="image")
    table[:40].to_csv("train.csv", index=False)
    table[40:].to_csv("test.csv", index=False)
    given = {"data": "train.csv", "test": "test.csv", "target": "ill"}
    rows = opened_for("smote-lasso-rf", **given).samples(1, print)
    assert rows.problem.samples.X[rows.official_test] == pytest.approx(
        table[40:].iloc[:, :3].to_numpy()
    )
    assert len(set(rows.problem.groups)) == 60


def test_further_classes_count_as_abnormal():
    data = opened_for("skull-stacking", data="three.csv", target="ill").data
    assert (data.positive, data.labels[:3].tolist()) == ("abnormal", [0, 1, 1])


def test_a_download_is_recognised_and_gets_the_papers_features(shared_data):
    for folder, name in (("ddti", "bpso-svm"), ("cbis-ddsm", "smote-lasso-rf")):
        options = resolved(load_paper(name), ReproduceOptions(data=shared_data / folder))
        assert (options.dataset, options.features) == (folder, load_paper(name).features)


def test_each_measured_copy_stays_with_its_own_head(shared_data):
    infants = shared_data / "head" / "infants"
    pd.read_csv(infants / "manifest.csv").iloc[[*range(5), *range(155, 160)]].to_csv(
        "heads.csv", index=False
    )
    given = {"dataset": "heads.csv", "data": infants, "target": "diagnosis", "normal": "control"}
    rows = opened_for("skull-stacking", **given).samples(1, print)
    indices = rows.problem.samples.X[:, 0]
    assert len(set(indices)) == len(indices) > 25
    assert indices == pytest.approx(indices[rows.origins], abs=2)
    assert np.array_equal(rows.problem.groups, rows.problem.groups[rows.origins])
