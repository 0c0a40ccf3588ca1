import numpy as np
import pytest
import skrebate
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector, f_classif
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from automed import selection
from automed.selection.scorers import PENALTY_PER_ROW, RidgeScorer
from automed.statistics.columns import indicators

WDBC = load_breast_cancer(return_X_y=True)


@pytest.mark.parametrize("name", selection.__all__)
def test_scikit_learns_checks(name):
    results = check_estimator(getattr(selection, name)(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def mixed_columns():
    X, y = make_classification(90, 8, random_state=0)
    X[:, :3] = np.digitize(X[:, :3], [-0.5, 0.5])
    return X, y


@pytest.mark.parametrize(
    "data", [(WDBC[0][:150], WDBC[1][:150]), load_wine(return_X_y=True), mixed_columns()]
)
def test_relief_equals_skrebate(data):
    expected = skrebate.ReliefF(n_neighbors=10).fit(*data).feature_importances_
    np.testing.assert_allclose(selection.ReliefSelector().fit(*data).scores_, expected, atol=1e-12)


def test_anova_equals_scikit_learns():
    X, y = load_wine(return_X_y=True)
    np.testing.assert_allclose(selection.AnovaSelector().fit(X, y).scores_, f_classif(X, y)[0])


def test_forward_selection_with_a_classifier_equals_scikit_learns():
    X, y, lda = WDBC[0][:, :12], WDBC[1], LinearDiscriminantAnalysis()
    expected = SequentialFeatureSelector(lda, n_features_to_select=3).fit(X, y).get_support()
    assert (selection.ForwardSelector(lda, k=3).fit(X, y).get_support() == expected).all()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_patients", [None, 9])
def test_the_closed_form_equals_refitting_without_each_patient(n_classes, n_patients):
    random = np.random.default_rng(1)
    X, labels = random.normal(size=(36, 6)), np.arange(36) % n_classes
    groups = n_patients and random.integers(n_patients, size=36)
    targets = indicators(labels)
    refits = cross_val_predict(
        Ridge(alpha=PENALTY_PER_ROW * 36),
        scale(X)[:, [4, 1, 2]],
        targets,
        groups=np.arange(36) if groups is None else groups,
        cv=LeaveOneGroupOut(),
    )
    expected = -np.sum((refits.reshape(36, -1) - targets) ** 2) / (36 * targets.var(axis=0).sum())
    scorer = RidgeScorer(X, labels, groups)
    assert scorer.score(np.array([1, 2, 4])) == pytest.approx(expected)
    scorer.add(4)
    scorer.add(1)
    assert scorer.scores_with(np.array([0, 2]))[1] == pytest.approx(expected)


def test_lasso_keeps_the_features_of_scikit_learns_lasso():
    X, y = WDBC
    expected = Lasso(0.1, tol=1e-8, max_iter=50_000).fit(scale(X), y).coef_ != 0
    assert (selection.LassoSelector(alpha=0.1).fit(X, y).get_support() == expected).all()
    X, y = make_classification(200, 20, n_informative=6, n_redundant=0, random_state=0)
    expected = Lasso(0.04).fit(scale(X), y).coef_ != 0
    assert (selection.LassoSelector(k=expected.sum()).fit(X, y).get_support() == expected).all()


def test_mrmr_passes_over_a_copy_that_anova_takes():
    random = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = random.normal(size=(300, 6)) + np.outer(y, [1.5, 0, 1, 0, 0, 0])
    X[:, 1] = X[:, 0] + random.normal(scale=0.01, size=300)
    assert set(selection.AnovaSelector(k=2).fit(X, y).selected_) == {0, 1}
    assert 2 in selection.MRMRSelector(k=2).fit(X, y).selected_


@pytest.mark.parametrize("name", sorted(set(selection.__all__) - {"BPSOSelector"}))
def test_a_smaller_subset_is_the_start_of_a_larger_one(name):
    few, many = (getattr(selection, name)(k=k).fit(*WDBC).selected_ for k in (4, 12))
    assert few.tolist() == many[:4].tolist()


def test_bpso_finds_planted_features_among_thousands():
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2000))
    X[:, [5, 700, 1900]] += y[:, None]
    chosen = selection.BPSOSelector().fit(X, y).selected_
    assert {5, 700, 1900} <= set(chosen)
    assert len(chosen) < 50


@pytest.fixture(scope="module")
def fingerprints():
    """Column 0 carries the signal. The others tell patients apart and say nothing else."""
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 12)
    X = random.normal(size=(40, 9))[groups] + random.normal(scale=0.001, size=(480, 9))
    X[:, 0] = 1.5 * (groups % 2) + random.normal(size=480)
    return X, groups % 2, groups


@pytest.mark.parametrize(
    "selector",
    [
        selection.ReliefSelector(k=1),
        selection.ForwardSelector(k=1),
        selection.ForwardSelector(KNeighborsClassifier(), k=1),
        selection.BPSOSelector(),
        selection.BPSOSelector(KNeighborsClassifier(), n_particles=5, n_generations=4),
        selection.LassoSelector(),
    ],
    ids=repr,
)
def test_fingerprints_do_not_displace_a_planted_signal(selector, fingerprints):
    assert selector.fit(*fingerprints).get_support()[0]


def test_without_groups_the_fingerprints_would_win(fingerprints):
    X, y, _ = fingerprints
    by_row = selection.ForwardSelector(
        KNeighborsClassifier(), k=1, cv=list(KFold(5, shuffle=True, random_state=0).split(X))
    )
    assert not by_row.fit(X, y).get_support()[0]
    with pytest.raises(ValueError, match="patient on both sides"):
        by_row.fit(*fingerprints)


@pytest.mark.parametrize(
    "selector",
    [
        selection.ForwardSelector("neighbours"),
        selection.BPSOSelector("neighbours"),
        selection.ReliefSelector(2, iterations=3),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_two_features_that_matter_only_together_are_found(selector):
    random = np.random.default_rng(0)
    X = random.normal(size=(250, 40))
    y = X[:, 7] * X[:, 31] + 0.3 * random.normal(size=250) > 0
    assert sorted(selector.fit(X, y).selected_) == [7, 31]
    assert not {7, 31} <= set(selection.ForwardSelector(k=5).fit(X, y).selected_)


def test_neighbours_never_come_from_the_same_patient():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), 5)
    X, y = random.normal(size=(40, 6))[patients], patients % 2
    assert selection.ForwardSelector("neighbours", k=4).fit(X, y).scores_[-1] > -0.3
    assert selection.ForwardSelector("neighbours", k=4).fit(X, y, patients).scores_[-1] < -0.7
