"""A missing value gives about the mean risk over its column's values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import automed
from automed import AutoMedClassifier
from automed.data.samples import Samples
from automed.serving.served_model import ServedModel
from automed.steps.imputation import N_COMPLETIONS, RegressionImputation
from automed.steps.registry import COMPONENTS

random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "response": random.choice(["good", "unclear", "bad"], 300, p=[0.55, 0.2, 0.25]),
        "smoker": random.random(300) < 0.25,
        "marker": random.lognormal(size=300),
        "age": random.normal(60, 10, 300),
    }
).astype({"smoker": float})
ODDS = 4.0 * TABLE["response"].eq("bad") + 2 * TABLE["smoker"] + np.log(TABLE["marker"]) - 2.5
ILL = (ODDS + random.logistic(size=300) > 0).astype(int)
LEARNERS = [name for name, each in COMPONENTS["classifier"].items() if each.learns("classes")]


@pytest.mark.parametrize("scaler", COMPONENTS["scaler"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_for_every_scaler_and_learner(scaler, learner):
    space = {"scaler": scaler, "classifier": learner, "folds": 2}
    model = AutoMedClassifier(space, n_trials=1).fit(TABLE, ILL)
    patients = TABLE[:12]
    for column in ("response", "smoker", "marker"):
        every = patients.drop(columns=column).merge(TABLE[[column]], how="cross")[TABLE.columns]
        means = model.predict_proba(every)[:, 1].reshape(len(patients), -1).mean(axis=1)
        emptied = patients.assign(**{column: patients[column].mask(patients.index >= 0)})
        errors = np.abs(model.predict_proba(emptied)[:, 1] - means)
        assert errors.mean() < 0.04
        assert errors.max() < 0.12


def test_regression_imputation_is_ridge_regression_on_the_known_rows():
    X = random.normal(size=(200, 4))
    X[:, 0] = X[:, 1] - 2 * X[:, 2] + 0.5 * X[:, 0]
    known, gaps = X[40:], X[:40].copy()
    gaps[:, 0] = np.nan
    step = RegressionImputation().fit(Samples(np.vstack([gaps, known])))
    deviations = known[:, 1:].std(axis=0)
    ridge = Ridge(5).fit(known[:, 1:] / deviations, known[:, 0])
    filled = step.transform(Samples(gaps))[:, 0]
    assert filled == pytest.approx(ridge.predict(gaps[:, 1:] / deviations))
    each = Samples(gaps[[0] * N_COMPLETIONS], completions=np.arange(N_COMPLETIONS))
    completed = step.transform(each)[:, 0]
    assert completed.mean() == pytest.approx(filled[0])
    assert completed.std() == pytest.approx(0.5, rel=0.2)


def test_imputation_is_searched_only_where_there_are_gaps():
    assert "imputer" not in AutoMedClassifier(n_trials=8).fit(TABLE, ILL).trials_
    gappy = TABLE.mask(random.random(TABLE.shape) < 0.1)
    trials = AutoMedClassifier(n_trials=12).fit(gappy, ILL).trials_
    assert set(trials["imputer"].dropna()) == {"median", "regression"}
    assert (trials["state"] == "complete").all()


def test_the_complete_cases_and_the_pages_mean_risk(tmp_path, in_process):
    table = TABLE.assign(marker=TABLE["marker"].mask(TABLE.index % 5 == 0), ill=ILL)
    with in_process(tmp_path):
        result = automed.search(table, target="ill", space="quick", trials=4, folds=3)
        complete = result.predictions[table["marker"].notna()]
        by_fold = [roc_auc_score(f["label"], f["probability"]) for _, f in complete.groupby("fold")]
        assert result.summary.complete_cases.estimate["roc_auc"].value == pytest.approx(
            np.mean(by_fold)
        )
        assert "20% of the rows have missing values" in result.folder.report_path.read_text("utf-8")

        served = ServedModel(result.folder, 1)
        features = result.model.schema.conform(table[1:2].assign(response=None))
        explained = served.drivers(features)
        assert explained.base == pytest.approx(result.model.predict_proba(table)[:, 1].mean())
        assert explained.base == pytest.approx(ILL.mean(), abs=0.03)
        effects = {each.feature: each.effect for each in explained.drivers}
        assert abs(effects.get("response", 0)) < 0.05
