import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from automed import AutoMedClassifier, InputError
from automed.tuning.space import Space
from automed.tuning.space_files import load_space

pytestmark = pytest.mark.slow

X, y = make_classification(90, 12, weights=[0.7], random_state=0)


def test_scikit_learns_checks():
    results = check_estimator(AutoMedClassifier("quick", n_trials=2), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_text_columns_gaps_and_labels_need_no_preparing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"size": np.where(X[:, 0] > 1, np.nan, X[:, 0])})
    table["margin"] = np.array(["smooth", "spiculated"])[y]
    labels = np.array(["benign", "malignant"])[y]
    model = AutoMedClassifier(n_trials=8).fit(table, labels)
    assert (model.predict(table) == labels).all()
    assert np.isfinite(model.predict_proba(table.assign(margin="lobulated"))).all()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_the_result_is_the_same_at_any_number_of_jobs(sampler):
    space = load_space("quick").model_copy(update={"sampler": sampler})
    one, two = (AutoMedClassifier(space, n_trials=26, n_jobs=n).fit(X, y) for n in (1, 2))
    pd.testing.assert_frame_equal(*(model.trials_.drop(columns="seconds") for model in (one, two)))
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


def test_no_trial_of_the_default_space_fails_with_a_tiny_minority():
    rare = (np.arange(40) < 3).astype(int)
    trials = AutoMedClassifier(n_trials=80).fit(X[:40], rare).trials_
    assert set(trials["state"]) == {"complete"}


def test_a_failing_trial_is_recorded_and_the_search_goes_on():
    space = Space(classifier={"lda": {}, "svm": {"kernel": "banana"}})
    model = AutoMedClassifier(space, n_trials=8).fit(X, y)
    failed = model.trials_.query("state == 'failed'")
    assert set(failed["classifier"]) == {"svm"}
    assert failed["note"].str.contains("banana").all()
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.9
    with pytest.raises(InputError, match=r"Every trial failed.*banana"):
        AutoMedClassifier(Space(classifier={"svm": {"kernel": "banana"}}), n_trials=2).fit(X, y)


def test_a_users_own_classifier_needs_only_a_decision_function():
    space = Space(classifier={"ridge": {"import": "sklearn.linear_model:RidgeClassifier"}})
    assert AutoMedClassifier(space, n_trials=1).fit(X, y).score(X, y) > 0.85


def test_a_budget_that_is_already_spent_still_gives_a_model():
    model = AutoMedClassifier(time_budget=1e-6).fit(X, y)
    assert model.trials_["kind"].tolist() == ["pipeline", "stack"]
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("settings", "labels", "groups", "message"),
    [
        ({}, np.zeros(90), None, "one class"),
        ({}, y, y, "only one patient"),
        ({}, y, [None] * 90, "no patient for row 0"),
        ({"metric": "auc"}, y, None, "Unknown metric"),
        ({"n_trials": 0}, y, None, "above 0"),
    ],
)
def test_bad_input(settings, labels, groups, message):
    with pytest.raises(InputError, match=message):
        AutoMedClassifier(**settings).fit(X, labels, groups)
