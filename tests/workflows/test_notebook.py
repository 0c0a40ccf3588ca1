"""A search from a notebook: DataFrames, one patient, one's own estimator, tables and figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import automed

pytestmark = pytest.mark.slow

SMALL = {"space": "quick", "trials": 2, "folds": 3, "jobs": 1}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    index = pd.Index(random.choice(20_000, 160, replace=False), name="seqn")
    table = pd.DataFrame(random.normal(size=(160, 2)), index, ["age", "size"])
    table["side"] = random.choice(["left", "right"], 160)
    return table.assign(ill=1 * (table["age"] + random.normal(size=160) > 0))


@pytest.fixture(scope="module")
def result(table, tmp_path_factory):
    on_age = make_pipeline(make_column_transformer(("passthrough", ["age"])), LogisticRegression())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("notebook"))
        return automed.search(
            table[:120].drop(columns="size"),
            target="ill",
            join=table[["size"]],
            test={"York": table[120:].drop(columns="size")},
            retest=table[["age"]][:30] + 0.01,
            comparator={"Age model": on_age, "Plain": LogisticRegression()},
            out=folder / "results",
            **SMALL,
        )


def test_the_index_is_the_id_and_every_table_may_be_a_frame(result, table):
    assert result.model.needed == ["age", "side", "size"]
    assert result.predictions["id"].astype(int).tolist() == table.index[:120].tolist()
    assert list(result.summary.cohorts) == ["York"]
    assert "--join FILE" in (result.path / "config.yaml").read_text(encoding="utf-8")


def test_one_patient_may_be_a_dict_or_a_series(result, table):
    expected = result.model.predict_proba(table[:1])
    for patient in (table.iloc[0], table.iloc[0].to_dict()):
        np.testing.assert_array_equal(result.model.predict_proba(patient), expected)
    assert result.model.predict_table(table.iloc[0]).index.tolist() == [table.index[0]]


def test_an_own_estimator_is_fitted_on_the_same_folds(result, table):
    train, folds = table[:120], result.predictions["fold"].to_numpy()
    areas = []
    for held in folds == np.unique(folds)[:, None]:
        fitted = LogisticRegression().fit(train[["age"]][~held], train["ill"][~held])
        areas.append(
            roc_auc_score(train["ill"][held], fitted.decision_function(train[["age"]][held]))
        )
    compared = {each.key: each for each in result.summary.comparisons}
    assert compared["own:Age model"].estimate["roc_auc"].value == pytest.approx(np.mean(areas))
    assert "own:Plain" in [each.key for each in result.summary.test.comparisons]
    assert "Age model was fitted on" in (result.path / "report.html").read_text(encoding="utf-8")


def test_an_estimator_that_cannot_be_fitted_stops_before_the_search(table):
    with pytest.raises(automed.InputError, match="comparator LinearRegression cannot be"):
        automed.search(table, target="ill", comparator=LinearRegression(), dry_run=True)


def test_the_estimate_is_a_table_and_the_figures_are_matplotlibs(result):
    frame = result.estimate.to_frame().set_index("metric")
    assert frame.loc["roc_auc"].to_dict() == dict(result.estimate["roc_auc"])
    figures = result.figures
    assert all(isinstance(each, Figure) for each in figures.values())
    assert figures["roc"]._repr_png_().startswith(b"\x89PNG")
