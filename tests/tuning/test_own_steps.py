import pickle
import sys

import cloudpickle
import numpy as np
import pytest
from imblearn.under_sampling import TomekLinks
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from automed import AutoMedClassifier, InputError
from automed.data.samples import Samples
from automed.outcomes.classes import Classes
from automed.steps.recipe import embed_in_pickles
from automed.steps.registry import COMPONENTS
from automed.tuning.fold_cache import FoldCache
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space

X, y = make_classification(80, 8, weights=[0.65], random_state=0)
TRAIN, HELD_OUT = np.arange(60), np.arange(60, 80)


def fitted(space, params, samples=None):
    samples = samples or Samples(X, y, np.arange(80))
    problem = Problem(samples, Classes([0, 1]), {}, load_space(space), "roc_auc", 0)
    return FoldCache(problem).fit("split", TRAIN, HELD_OUT, params, 0)


@pytest.mark.parametrize("selector", [SelectKBest(k=3), PCA(2)])
def test_a_users_own_steps_predict_as_their_scikit_learn_pipeline(selector):
    steps = {"selector": selector, "scaler": MinMaxScaler(), "classifier": SVC()}
    fit = fitted(steps, {step: type(each).__name__ for step, each in steps.items()} | {"SVC.C": 3})
    expected = make_pipeline(selector, MinMaxScaler(), SVC(C=3)).fit(X[TRAIN], y[TRAIN])
    odds = fit.held_out[:, 1] / fit.held_out[:, 0]
    np.testing.assert_allclose(np.log(odds), expected.decision_function(X[HELD_OUT]))
    assert len(fit.pipeline.used_columns(8)) == (8 if isinstance(selector, PCA) else 3)


def test_a_dict_with_objects_is_searched_by_the_estimator():
    space = {
        "resampler": [TomekLinks()],
        "classifier": {"svm": {"object": SVC(), "C": {"low": 0.1, "high": 10.0}}},
    }
    model = clone(AutoMedClassifier(space=space, n_trials=3)).fit(X, y)
    assert set(model.trials_["state"]) == {"complete"}
    assert model.trials_["own_svm.C"].nunique() == 3


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"classifier": {"mine": {"object": SVC(), "c": 1}}}, r"mine\.c: unknown setting"),
        ({"classifier": [PCA()]}, "needs the method predict_proba"),
        ({"classifier": {"mine": SVC}}, r"SVC\(\), not a class"),
        ({"classifier": "lda", "signature": True}, "a signature needs logistic"),
    ],
)
def test_a_mistake_in_a_dict_is_named(space, message):
    with pytest.raises(InputError, match=message):
        load_space(space)


def test_a_class_beside_the_yaml_file_reaches_workers_and_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "beside.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass", encoding="utf-8"
    )
    (tmp_path / "s.yaml").write_text(
        "classifier: {mine: {import: 'beside:Mine'}}", encoding="utf-8"
    )
    space = load_space(tmp_path / "s.yaml")
    sys.path.remove(space.folder)  # A worker, or a later export, knows only the space.
    del sys.modules["beside"]
    model = AutoMedClassifier(space=space, n_trials=1).fit(X, y)
    embed_in_pickles(space.folder, space.imports)
    stored = cloudpickle.dumps(model)
    sys.path.remove(space.folder)
    del sys.modules["beside"]
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "name", [c.name for c in COMPONENTS["classifier"].values() if c.learns("classes")]
)
def test_our_classifiers_are_cloned_and_scored_by_scikit_learn(name):
    model = COMPONENTS["classifier"][name].make({}, 0)
    assert cross_val_score(model, X, np.array(["well", "ill"])[y], cv=2).mean() > 0.6
