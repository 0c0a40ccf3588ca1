import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import scale

from automed.steps.kernels import KERNELS, KernelRegression

random = np.random.default_rng(0)
X, weights = scale(random.normal(size=(70, 5))), random.uniform(0.5, 2, 70)
y, new = np.sin(2 * X[:, 0]) + X[:, 1] + 3, random.normal(size=(9, 5))


@pytest.mark.parametrize("columns", [5, 200])
def test_the_linear_kernel_is_scikit_learns_ridge(columns):
    wide = scale(random.normal(size=(70, columns)))
    ours = KernelRegression("linear", penalty=0.3).fit(wide, y, weights)
    theirs = Ridge(0.3 * columns).fit(wide, y, weights)
    assert ours.predict(wide[:9] + 1)[:, 0] == pytest.approx(theirs.predict(wide[:9] + 1))


@pytest.mark.parametrize(
    ("kernel", "similarity"),
    [
        ("additive", lambda a, b: -cdist(a, b, "cityblock") / 5),
        ("laplacian", lambda a, b: np.exp(-cdist(a, b, "cityblock") / 5)),
        ("gaussian", lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") / 10)),
    ],
)
@pytest.mark.parametrize("penalty", [1e-5, 0.3])
def test_other_kernels_solve_the_bordered_system_of_a_least_squares_svm(
    kernel, similarity, penalty
):
    gram, shares = similarity(X, X), weights / weights.sum()
    ridge = penalty * (shares @ gram.diagonal() - shares @ gram @ shares)
    system = np.block([[gram + np.diag(ridge / weights), np.ones((70, 1))], [np.ones(70), 0]])
    *coefficients, intercept = np.linalg.solve(system, np.r_[y, 0])
    ours = KernelRegression(kernel, penalty).fit(X, y, weights).predict(new)[:, 0]
    assert ours == pytest.approx(similarity(new, X) @ coefficients + intercept, abs=1e-4)


@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_with_every_row_as_a_landmark_the_fit_is_the_exact_one(kernel, monkeypatch):
    exact = KernelRegression(kernel).fit(X, y).predict(new)
    monkeypatch.setattr("automed.steps.kernels.MOST_ROWS_TO_SOLVE_EXACTLY", 0)
    monkeypatch.setattr("automed.steps.kernels.LANDMARKS", 70)
    assert KernelRegression(kernel).fit(X, y).predict(new) == pytest.approx(exact, abs=1e-4)


def test_a_large_table_keeps_only_its_landmarks():
    large = random.normal(size=(3000, 2))
    model = KernelRegression("gaussian", 0.1).fit(large, large[:, 0] * large[:, 1])
    assert len(model.rows_) == 300
    assert r2_score(new[:, 0] * new[:, 1], model.predict(new[:, :2])) > 0.95


def test_weights_favour_relevant_columns_and_share_among_copies():
    stretch = KernelRegression("additive", relevance=2).fit(X, y).stretch_
    squares = np.corrcoef(X.T, y)[-1, :-1] ** 2
    assert stretch / stretch.sum() == pytest.approx(squares / squares.sum())
    copied = KernelRegression("additive", redundancy=1).fit(X[:, [0, 0, 0, 1]], y).stretch_
    assert copied[:3].sum() == pytest.approx(copied[3], rel=0.15)


@pytest.mark.parametrize("kernel", KERNELS[1:])
@pytest.mark.parametrize("rows", [200, 1000])
def test_without_its_rows_a_kernel_predicts_about_as_well(kernel, rows):
    X = np.random.default_rng(1).normal(size=(rows + 2000, 4))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3]
    model = KernelRegression(kernel, 0.5).fit(X[:rows], y[:rows])
    before = r2_score(y[rows:], model.predict(X[rows:]))
    assert model.rows_held == min(rows, 300)
    model.forget_rows()
    assert model.rows_held == 0
    assert r2_score(y[rows:], model.predict(X[rows:])) > before - 0.08
    assert cdist(model.rows_, X[:rows]).min(initial=1) > 0.05
