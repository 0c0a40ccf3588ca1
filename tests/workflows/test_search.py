"""A user's table through ``automed.search``, then ``export`` and ``predict``."""

import pickle
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import automed
from automed.model.predictor import load_model
from automed.observer import Observer
from automed.options import PredictOptions
from automed.workflows.export import export
from automed.workflows.predict import predict

pytestmark = pytest.mark.slow

QUICK = {"target": "diagnosis", "space": "quick", "trials": 6, "jobs": 1}


@pytest.fixture(scope="module")
def result(tmp_path_factory, make_cohort):
    folder = tmp_path_factory.mktemp("search")
    table = make_cohort(45)
    table.assign(hospital=np.array(["north", "south"])[table.index // 2 % 2]).to_csv(
        folder / "cohort.csv", index=False
    )
    make_cohort(30, seed=1, prefix="EX").to_csv(folder / "external.csv", index=False)
    with chdir(folder):
        options = {"test": "external.csv", "site": "hospital", "id": "case", "out": folder / "out"}
        return automed.search("cohort.csv", **QUICK, **options)


@pytest.fixture
def external(result):
    return pd.read_csv(result.path.parent / "external.csv")


def scored(result, table, folder):
    table.to_csv(folder / "new.csv", index=False)
    predict(
        result.folder.model_path, folder / "new.csv", folder / "p.csv", PredictOptions(), Observer()
    )
    return pd.read_csv(folder / "p.csv")


def test_patients_are_found_and_kept_together(result):
    summary, rows = result.summary, pd.read_csv(result.path / "predictions.csv")
    assert (summary.rows, summary.groups, summary.features, summary.unstable) == (90, 45, 4, True)
    assert rows["fold"][::2].tolist() == rows["fold"][1::2].tolist()
    assert {name: site.groups for name, site in summary.sites.items()} == {"north": 23, "south": 22}


def test_the_external_figure_is_the_exported_models(result, external):
    risks, test = result.model.predict_proba(external)[:, 1], result.summary.test.estimate
    auc = roc_auc_score(external["diagnosis"] == "malignant", risks)
    accuracy = np.mean(result.model.predict(external) == external["diagnosis"])
    assert (test["roc_auc"].value, test["accuracy"].value) == pytest.approx((auc, accuracy))
    assert auc > 0.75


def test_the_model_holds_its_versions_and_no_ids(result):
    content = result.folder.model_path.read_bytes()
    assert b"PT00" not in content
    assert b"PT-scan" not in content
    assert result.model.versions["numpy"] == np.__version__


def test_predict_takes_new_categories_and_flags_far_values(result, external, tmp_path):
    external.loc[0, ["side", "case"]], external.loc[1, "size"] = ["both", "=1+1"], 500
    rows = scored(result, external.iloc[:, ::-1], tmp_path)
    assert rows.columns.tolist() == ["id", "probability", "class", "warning", "row"]
    assert rows["id"][:2].tolist() == ["'=1+1", "EX-scan001x"]
    assert rows["probability"].between(0, 1).all()
    assert rows["warning"].dropna().to_dict() == {
        0: "a category not seen in training: side",
        1: "far outside the training range: size",
    }


def test_predict_names_a_missing_column(result, external, tmp_path):
    with pytest.raises(automed.InputError, match=r"new\.csv lacks columns .*size"):
        scored(result, external.drop(columns="size"), tmp_path)


def test_predict_does_not_write_over_the_held_out_predictions(result):
    paths = result.folder.model_path, result.path.parent / "external.csv"
    with pytest.raises(automed.InputError, match="belongs to the search"):
        predict(*paths, result.path / "predictions.csv", PredictOptions(), Observer())


def test_a_single_pipeline_has_its_estimate_and_a_picked_trial_has_none(result, external, tmp_path):
    single = export(str(result.path), tmp_path / "single.pkl", single=True)
    assert single.estimate["roc_auc"] == result.summary.best_single["roc_auc"].model_dump()
    best, second = (
        export(str(result.path), tmp_path / "picked.pkl", trial=leader.trial)
        for leader in result.summary.leaders[:2]
    )
    assert (best.estimate, second.estimate) == (single.estimate, None)
    np.testing.assert_array_equal(single.predict_proba(external), best.predict_proba(external))
    with pytest.raises(automed.InputError, match="no successful trial 99"):
        export(str(result.path), tmp_path / "none.pkl", trial=99)
    with pytest.raises(automed.InputError, match="belongs to the search"):
        export(str(result.path), result.folder.model_path, single=True)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:500], lambda b: b[:-900] + b"\xff" * 8 + b[-892:], lambda b: b"a,b\n"]
)
def test_a_damaged_model_gets_a_clear_message(result, tmp_path, damage):
    (tmp_path / "model.pkl").write_bytes(damage(result.folder.model_path.read_bytes()))
    with pytest.raises(automed.InputError, match=r"model\.pkl.* is damaged"):
        load_model(tmp_path / "model.pkl")


@pytest.mark.filterwarnings("error")
def test_other_library_versions_are_named_only_if_a_part_is_a_pickle(result):
    older = replace(result.model, versions={"scikit-learn": "0.1"})
    pickle.loads(pickle.dumps(older))
    with pytest.warns(UserWarning, match=r"scikit-learn 0\.1 .*automed export"):
        pickle.loads(pickle.dumps(replace(older, learner=Path("an own step"))))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {}, "cohort.csv"),
        (lambda t: t, {"target": "outcome"}, "outcome"),
        (lambda t: t.assign(diagnosis="benign"), {}, "one class"),
        (lambda t: t.groupby("diagnosis").head(8), {}, "too few patients"),
        (lambda t: t, {"space": "quik"}, "No search space quik"),
        (lambda t: t, {"metric": "luck"}, "Unknown metric"),
        (lambda t: t, {"trials": 0}, "trials"),
        (lambda t: t, {"trails": 5}, "no argument 'trails'"),
        (lambda t: t, {"out": "cohort.csv"}, "is a file"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(
    tmp_path, make_cohort, change, options, message
):
    with chdir(tmp_path), pytest.raises(automed.InputError, match=message):
        if change:
            change(make_cohort()).to_csv("cohort.csv", index=False)
        automed.search("cohort.csv", **QUICK | options)
    assert {path.name for path in tmp_path.iterdir()} <= {"cohort.csv"}


def test_a_dry_run_only_tells_what_it_understood(tmp_path, make_cohort):
    with chdir(tmp_path):
        understood = automed.search(make_cohort(), target="diagnosis", dry_run=True)
        assert not list(Path().iterdir())
    assert (understood.patients, understood.group_column) == (40, "patient")
