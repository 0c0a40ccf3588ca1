import importlib

import numpy as np
import pytest
from sklearn import ensemble, preprocessing
from sklearn.datasets import load_wine, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from automed.outcomes.class_models import Classifier, from_scores
from automed.steps import classifiers, trees
from automed.steps.registry import COMPONENTS
from automed.steps.trees import can_load
from automed.tuning.space_files import load_space

X, y = make_classification(1400, 20, n_informative=6, random_state=0)
TRAIN, TEST = slice(400), slice(400, None)


@pytest.mark.parametrize(
    "name", [n for n, c in COMPONENTS["classifier"].items() if c.learns("classes")]
)
@pytest.mark.parametrize("class_weights", [None, np.array([1.0, 0, 2, 1])])
def test_each_classifier_learns_from_few_rows_with_a_class_absent(name, class_weights):
    wine, kinds = load_wine(return_X_y=True)
    wine, kinds = preprocessing.scale(wine), np.array([0, 2, 3])[kinds]
    model = COMPONENTS["classifier"][name].make({}, seed=0)
    probabilities = Classifier.fit(model, wine[::5], kinds[::5], 4, class_weights).predict(wine)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert not probabilities[:, 1].any()
    assert np.mean(probabilities.argmax(axis=1) == kinds) > 0.75


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_tree_equals_scikit_learns_where_each_value_has_a_bin(n_classes):
    coarse, labels = make_classification(
        600, 6, n_informative=4, n_classes=n_classes, random_state=1
    )
    coarse, weights = np.round(coarse * 4), np.random.default_rng(0).uniform(0.5, 2, 600)
    ours = trees.DecisionTree(max_depth=4, min_samples_leaf=9).fit(coarse, labels, weights)
    theirs = DecisionTreeClassifier(max_depth=4, min_samples_leaf=9).fit(coarse, labels, weights)
    np.testing.assert_allclose(ours.predict_proba(coarse), theirs.predict_proba(coarse), atol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (trees.RandomForest(), ensemble.RandomForestClassifier()),
        (trees.ExtraTrees(), ensemble.ExtraTreesClassifier()),
        (trees.GradientBoosting(max_features=1.0), ensemble.GradientBoostingClassifier()),
        (trees.AdaBoost(max_features=1.0), ensemble.AdaBoostClassifier()),
    ],
)
def test_tree_ensembles_are_as_accurate_as_scikit_learns(ours, theirs):
    own, expected = (
        roc_auc_score(y[TEST], model.fit(X[TRAIN], y[TRAIN]).predict_proba(X[TEST])[:, 1])
        for model in (ours, theirs.set_params(random_state=0))
    )
    assert own > expected - 0.015


def test_the_svm_equals_scikit_learns():
    theirs = SVC(C=2, gamma=0.5 / X[TRAIN].var(axis=0).sum()).fit(X[TRAIN], y[TRAIN])
    ours = classifiers.SupportVectors(C=2, gamma=0.5).fit(X[TRAIN], y[TRAIN])
    expected = from_scores(2 * theirs.decision_function(X[TEST])[:, None])
    np.testing.assert_allclose(ours.predict_proba(X[TEST]), expected, atol=2e-3)


@pytest.mark.parametrize("n_rows", [12, 400])
def test_lda_equals_scikit_learns_with_fewer_or_more_rows_than_columns(n_rows):
    rows, labels = X[:n_rows], y[:n_rows]
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(rows, labels)
    ours = classifiers.LinearDiscriminant(0.3).fit(rows, labels)
    np.testing.assert_allclose(
        ours.predict_proba(X[TEST]), theirs.predict_proba(X[TEST]), atol=1e-6
    )


def test_naive_bayes_ranks_as_scikit_learns():
    ours = classifiers.NaiveBayes(0).fit(X[TRAIN], y[TRAIN]).predict_proba(X[TEST])[:, 1]
    theirs = GaussianNB(var_smoothing=0).fit(X[TRAIN], y[TRAIN]).predict_joint_log_proba(X[TEST])
    assert (np.argsort(ours) == np.argsort(theirs[:, 1] - theirs[:, 0])).all()


def test_knn_does_not_depend_on_the_order_of_tied_rows():
    tied, labels = np.zeros((20, 1)), np.repeat([0, 1], 10)
    model = classifiers.NearestNeighbours(3).fit(tied, labels)
    np.testing.assert_allclose(model.predict_proba(tied[:1]), [[0.5, 0.5]])


def test_a_booster_that_cannot_load_is_skipped_with_the_fix(monkeypatch, caplog):
    def without_openmp(name):
        if name == "lightgbm":
            raise OSError("libomp.dylib: image not found")
        return importlib.__import__(name)

    monkeypatch.setattr("automed.steps.trees.import_module", without_openmp)
    can_load.cache_clear()
    space = load_space("default").adapted(100)
    can_load.cache_clear()
    assert "xgboost" in space.classifier
    assert "lightgbm" not in space.classifier
    (message,) = caplog.messages
    assert message.startswith("lightgbm cannot load and is skipped: ")
