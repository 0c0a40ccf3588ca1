"""Learners of a measurement or a grade. Each predicts one number for each row.

They get the target standardised. With ``transform_target``, a skewed measurement is first given a
root or a logarithm, which the outcome undoes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.svm import SVR

from automed.statistics.elastic_net import falling_shares, penalised_path
from automed.statistics.grades import proportional_odds
from automed.steps.classifiers import KernelMachine
from automed.steps.kernels import KernelRegression
from automed.steps.tree_growing import Grower, Trees
from automed.steps.trees import BoosterSettings, Forest, tree_seeds

_TOLERANCE = 3e-3  # In deviations of the target.
_PENALTIES = np.geomspace(1e-3, 1e3, 25)
_MOST_ROWS_A_TREE = 4000
_LEAST_RIDGE = 1e-9


@dataclass
class Regression(RegressorMixin, BaseEstimator):
    """A subclass is a dataclass of its settings. It takes complete float arrays, unchecked."""

    transform_target: bool = False


class _Linear(Regression):
    coef_: np.ndarray
    intercept_: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' scores on their principal axes, and those axes as columns."""
    if centred.shape[1] <= len(centred):
        axes = np.linalg.eigh(centred.T @ centred)[1]
        return centred @ axes, axes
    squares, unit_scores = np.linalg.eigh(centred @ centred.T)
    lengths = np.sqrt(squares.clip(_LEAST_RIDGE))
    return unit_scores * lengths, centred.T @ (unit_scores / lengths)


@dataclass
class Ridge(_Linear):
    """The ridge is ``penalty`` times the total variance, so that one range fits any table.

    With ``penalty=None``, it is the one with the least leave-one-out error.

    References
    ----------
    Hoerl and Kennard, "Ridge regression", Technometrics 12:55-67, 1970.
    """

    penalty: float | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        means = X.mean(axis=0)
        scores, axes = _principal_axes(X - means)
        squares = np.einsum("ij,ij->j", scores, scores)
        moments = (y - y.mean()) @ scores
        penalties = _PENALTIES
        if self.penalty is not None:
            penalties = np.array([self.penalty])
        inverses = 1 / (squares[:, None] + penalties * squares.sum() / len(X) + _LEAST_RIDGE)
        errors = (y - y.mean())[:, None] - scores @ (moments[:, None] * inverses)
        room = (1 - 1 / len(X) - scores**2 @ inverses).clip(_LEAST_RIDGE)
        best = np.mean((errors / room) ** 2, axis=0).argmin()
        self.coef_ = axes @ (moments * inverses[:, best])
        self.intercept_ = y.mean() - means @ self.coef_
        return self


@dataclass
class ElasticNet(_Linear):
    """``penalty`` is a share of the least one that leaves no feature in the model.

    References
    ----------
    Zou and Hastie, "Regularization and variable selection via the elastic net", J R Stat Soc B
    67:301-320, 2005.
    """

    penalty: float = 0.1
    l1_ratio: float = 0.5

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        centred = y - y.mean()
        highest = np.abs(centred @ X).max() / len(X) / self.l1_ratio
        weights = np.ones(len(X))
        penalties = falling_shares(self.penalty) * highest
        *_, self.coef_ = penalised_path(
            X, lambda scores: (centred - scores, weights), penalties, self.l1_ratio, _TOLERANCE
        )
        self.intercept_ = y.mean() - X.mean(axis=0) @ self.coef_
        return self


@dataclass
class ProportionalOddsRegression(_Linear):
    """McCullagh's model of grades, with a ridge of ``penalty`` times the total variance."""

    penalty: float = 0.3

    takes_grades = True

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        means = X.mean(axis=0)
        scores, axes = _principal_axes(X - means)
        ridge = self.penalty * np.einsum("ij,ij->", scores, scores) / len(X) + _LEAST_RIDGE
        grades = np.unique(y, return_inverse=True)[1]
        self.coef_ = axes @ proportional_odds(scores, grades, ridge).coefficients
        self.intercept_ = -means @ self.coef_
        return self


@dataclass
class KernelRegressor(Regression, KernelRegression):
    """Kernel ridge on one target."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return super().predict(X)[:, 0]


@dataclass
class SupportVectorRegression(Regression, KernelMachine):
    """Errors below ``epsilon`` deviations of the target cost nothing."""

    epsilon: float = 0.2

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        machine = SVR(kernel="precomputed", C=self.C, epsilon=self.epsilon, max_iter=200 * len(X))
        machine.fit(self._gram(X), y)
        kept = machine.support_
        self.vectors_, self.coefficients_ = X[kept], machine.dual_coef_.T
        if not len(kept):  # A constant target.
            self.vectors_, self.coefficients_ = np.zeros((1, X.shape[1])), np.zeros((1, 1))
        self.intercepts_ = machine.intercept_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._margins(X)[:, 0]


@dataclass
class RegressionForest(Regression, Forest):
    """With a leaf of one row, a tree would hold that patient's outcome."""

    max_features: float | str = 0.33
    min_samples_leaf: int = 5

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        return self._grow(X, y[:, None], None)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.trees_.total(X)[:, 0] / self.n_estimators


class ExtraRegressionTrees(RegressionForest):
    """A forest of all rows, whose cuts are drawn at random."""

    bootstrap = False
    random_cuts = True


@dataclass
class BoostedRegression(Regression):
    """Boosting of the squared error on random subsamples (Friedman, 2002)."""

    n_estimators: int = 100
    learning_rate: float = 0.05
    max_depth: int = 3
    max_features: float | str = 0.33
    min_samples_leaf: int = 5
    subsample: float = 0.6
    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        random = np.random.default_rng(self.random_state)
        min_leaf = max(1, min(self.min_samples_leaf, len(y) // 8))
        grower = Grower(X, self.max_features, self.max_depth, min_leaf)
        X = np.ascontiguousarray(X)
        self.start_ = y.mean()
        errors = (y - self.start_)[:, None]
        trees = []
        for seed in tree_seeds(random, self.n_estimators):
            drawn = random.random(len(y)) < min(self.subsample, _MOST_ROWS_A_TREE / len(y))
            trees.append(grower.grow(errors, drawn.astype(float), seed, ridge=1.0))
            trees[-1].value[:] *= self.learning_rate
            errors = errors - trees[-1].total(X)
        self.trees_ = Trees.join(trees)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.start_ + self.trees_.total(X)[:, 0]


@dataclass
class XGBoostRegression(Regression, BoosterSettings):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.booster_ = self.xgboost(X, y, None, objective="reg:squarederror", min_child_weight=5)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.inplace_predict(X).astype(float)


@dataclass
class LightGBMRegression(Regression, BoosterSettings):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.booster_ = self.lightgbm(X, y, None, objective="regression")
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.predict(X, num_threads=1)
