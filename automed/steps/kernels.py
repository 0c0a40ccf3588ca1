"""Kernel ridge regression: one linear solve a fit, which makes it the search's cheapest learner."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator

from automed.outcomes.class_models import from_scores
from automed.statistics.columns import indicators, standardised
from automed.steps.classifiers import batches, squared_distances
from automed.steps.learner import Learner

KERNELS = ("linear", "additive", "laplacian", "gaussian")
_MOST_ROWS_TO_SOLVE_EXACTLY = 700
_LANDMARKS = 300


@dataclass
class KernelRegression(BaseEstimator):
    """Least squares on any numeric targets, with a ridge penalty and a free intercept.

    Attributes
    ----------
    kernel
        ``additive`` is minus the city-block distance, which fits a curve to each column.
        ``laplacian`` and ``gaussian`` fall exponentially with the city-block distance and the
        squared distance, and so also fit interactions.
    penalty
        In units of the kernel's own variance, so that one range suits any table.
    gamma
        The rate of that fall, in units of one over the mean distance.
    relevance
        Each column is weighted by this power of its correlation with the targets.
    redundancy
        Each column's weight is divided by this power of the number of columns that it resembles.
    """

    kernel: str = "laplacian"
    penalty: float = 1.0
    gamma: float = 1.0
    relevance: float = 0.0
    redundancy: float = 0.0

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}.")
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        shares, targets = weights / weights.sum(), np.reshape(y, (len(X), -1))
        self.intercepts_ = shares @ targets
        targets = targets - self.intercepts_
        self.stretch_ = self._stretch(X, targets)
        if self.kernel == "linear":
            self._fit_linear(X, targets, weights)
        elif len(X) <= _MOST_ROWS_TO_SOLVE_EXACTLY:
            self._fit_exactly(X, targets, weights)
        else:
            self._fit_on_landmarks(X, targets, weights)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """By row and target."""
        if self.kernel == "linear":
            return X @ self.coefficients_ + self.intercepts_
        rows = self.rows_ * self.stretch_
        parts = (self._similarities(batch, rows) for batch in batches(X, len(rows)))
        return np.vstack([part @ self.coefficients_ for part in parts]) + self.intercepts_

    def _stretch(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A factor for each column, which weights it and makes the mean distance about 1."""
        weights = np.ones(X.shape[1])
        Z = standardised(X) if self.relevance or self.redundancy else X
        if self.relevance:
            squares = ((standardised(targets).T @ Z) ** 2).mean(axis=0) + 1e-12
            weights *= (squares / squares.max()) ** (self.relevance / 2)
        if self.redundancy:
            weights /= _resembled(Z) ** self.redundancy
        variances = X.var(axis=0)
        if self.kernel in ("additive", "laplacian"):
            return weights / (weights @ np.sqrt(variances) or 1)
        return np.sqrt(weights / (weights @ variances or 1))

    def _fit_linear(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        means, roots = weights @ X / weights.sum(), np.sqrt(weights)[:, None]
        rows, targets = (X - means) * self.stretch_ * roots, targets * roots
        if X.shape[1] <= len(X):
            slopes = _solve(rows.T @ rows, self.penalty, rows.T @ targets)
        else:
            slopes = rows.T @ _solve(rows @ rows.T, self.penalty, targets)
        self.coefficients_ = slopes * self.stretch_[:, None]
        self.intercepts_ -= means @ self.coefficients_

    def _fit_exactly(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.rows_ = X  # Not a copy, so that a stack's members store their rows once.
        gram = self._similarities(None, X * self.stretch_)
        means, variance = _centre(gram, weights / weights.sum())
        self.coefficients_ = _solve(gram, self.penalty * variance / weights, targets)
        self.intercepts_ -= means @ self.coefficients_

    def _fit_on_landmarks(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Nyström's method: every row is fitted, but only a few carry a coefficient."""
        self.rows_ = X[np.random.default_rng(0).choice(len(X), _LANDMARKS, replace=False)]
        rows = self.rows_ * self.stretch_
        gram = self._similarities(None, rows)
        _, variance = _centre(gram, np.full(_LANDMARKS, 1 / _LANDMARKS))
        products, sums = self.penalty * variance * gram, np.zeros(_LANDMARKS)
        moments = np.zeros((_LANDMARKS, targets.shape[1]))
        for at in batches(np.arange(len(X)), _LANDMARKS):
            features, roots = self._similarities(X[at], rows), np.sqrt(weights[at])
            features -= features.mean(axis=1, keepdims=True)
            features *= roots[:, None]
            products += features.T @ features
            moments += features.T @ (targets[at] * roots[:, None])
            sums += roots @ features
        products -= np.outer(sums, sums) / weights.sum()
        coefficients = _solve(products, 1e-9 * products.trace() + 1e-9, moments)
        self.coefficients_ = coefficients - coefficients.mean(axis=0)
        self.intercepts_ -= sums @ self.coefficients_ / weights.sum()

    def _similarities(self, X: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
        """Of ``X`` to ``rows``, which are stretched already; without ``X``, among the rows."""
        some = rows if X is None else X * self.stretch_
        if self.kernel == "gaussian":
            distances = squared_distances(some, rows)
            distances *= -self.gamma / 2
        else:
            columns = np.ascontiguousarray(rows.T)
            distances = _city_block(np.ascontiguousarray(some), columns, X is None)
            distances *= -self.gamma
        return distances if self.kernel == "additive" else np.exp(distances, out=distances)


@dataclass
class KernelRidge(Learner, KernelRegression):
    """Regresses each class's indicator, and takes a sigmoid of the result as its probability."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        targets, totals = indicators(y), np.bincount(y, sample_weight)
        self.shares_ = (totals / totals.sum())[-targets.shape[1] :]
        return KernelRegression.fit(self, X, targets, sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self.shares_
        gains = (KernelRegression.predict(self, X) - shares) / np.sqrt(shares * (1 - shares))
        return from_scores(np.log(shares / (1 - shares)) + 2.5 * gains)


def _resembled(Z: np.ndarray) -> np.ndarray:
    """Each standardised column's sum of squared correlations with all columns, itself included."""
    if Z.shape[1] <= len(Z):
        sums = ((Z.T @ Z) ** 2).sum(axis=0)
    else:
        sums = np.einsum("ij,ij->j", Z @ Z.T @ Z, Z)
    return np.maximum(sums / len(Z) ** 2, 1)


def _centre(gram: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """Centre the kernel in place. Gives its columns' former means, and its variance."""
    means = shares @ gram
    gram -= means
    gram -= (means - shares @ means)[:, None]
    return means, max(shares @ gram.diagonal(), 1e-9)


def _solve(matrix: np.ndarray, ridge: float | np.ndarray, right: np.ndarray) -> np.ndarray:
    matrix[np.diag_indices_from(matrix)] += ridge
    # The transpose is the same matrix in the order that LAPACK takes without a copy.
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right, check_finite=False)


@njit(cache=True)
def _city_block(some: np.ndarray, columns: np.ndarray, symmetric: bool) -> np.ndarray:
    """Distances from ``some`` to other rows, which come by column. SciPy's is five times slower."""
    distances = np.zeros((len(some), columns.shape[1]))
    for first in range(0, len(some), 8):  # Eight rows share each pass over the columns.
        last = min(first + 8, len(some))
        width = last if symmetric else columns.shape[1]
        for column in range(len(columns)):
            others = columns[column]
            for row in range(first, last):
                value, totals = some[row, column], distances[row]
                for other in range(width):
                    totals[other] += abs(value - others[other])
    if symmetric:
        for row in range(len(some)):
            for other in range(row):
                distances[other, row] = distances[row, other]
    return distances
