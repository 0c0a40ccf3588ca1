"""Kernel ridge regression, and a form of it that keeps no training row."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from sklearn.base import BaseEstimator

from automed.compiled import compiled
from automed.outcomes.class_models import from_scores
from automed.statistics.columns import indicators, standardised
from automed.statistics.neighbours import batches, city_block_distances, squared_distances
from automed.steps.classifiers import Learner

KERNELS = ("linear", "additive", "laplacian", "gaussian")
MOST_ROWS_TO_SOLVE_EXACTLY = 700
_RIDGE_THAT_HIDES_ROUNDING = 0.01
LANDMARKS = 300
_INVENTED_ROWS = 192
_SMOOTHING = 0.01
_MOST_KNOTS = 24
_MOST_DIRECTIONS = 24
_ROWS_A_SUMMARY = 5  # A knot, or a direction, stands for at least so many rows.


@dataclass(frozen=True)
class Curves:
    """A curve for each column and target, straight between its knots and level beyond them.

    Attributes
    ----------
    knots : ndarray of shape (n_columns, n_knots)
    heights : ndarray of shape (n_columns, n_knots, n_targets)
    """

    knots: np.ndarray
    heights: np.ndarray

    def total(self, X: np.ndarray) -> np.ndarray:
        """The sum over the columns, by row and target."""
        return _sum_of_curves(np.ascontiguousarray(X.T, dtype=float), self.knots, self.heights)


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

    References
    ----------
    Williams and Seeger, "Using the Nyström method to speed up kernel machines", NeurIPS 2000.
    """

    kernel: str = "laplacian"
    penalty: float = 1.0
    gamma: float = 1.0
    relevance: float = 0.0
    redundancy: float = 0.0

    curves_ = None  # Once it has forgotten its rows. Then ``rows_`` are invented ones.

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}.")
        if sample_weight is None:
            weights = np.ones(len(X))
        else:
            weights = sample_weight
        shares = weights / weights.sum()
        targets = np.reshape(y, (len(X), -1))
        self.intercepts_ = shares @ targets
        targets = targets - self.intercepts_
        self.stretch_ = self._stretch(X, targets)
        if self.kernel == "linear":
            self._fit_linear(X, targets, weights)
        elif len(X) <= MOST_ROWS_TO_SOLVE_EXACTLY:
            self._fit_exactly(X, targets, weights)
        else:
            self._fit_on_landmarks(X, targets, weights)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """By row and target."""
        if self.kernel == "linear":
            return X @ self.coefficients_ + self.intercepts_
        predicted = np.tile(self.intercepts_, (len(X), 1))
        if self.curves_:
            predicted += self.curves_.total(X)
        if len(self.rows_):
            rows = self.rows_ * self.stretch_
            parts = (self._similarities(batch, rows) for batch in batches(X, len(rows)))
            predicted += np.vstack([part @ self.coefficients_ for part in parts])
        return predicted

    @property
    def rows_held(self) -> int:
        if self.kernel == "linear" or self.curves_:
            return 0
        return len(self.rows_)

    def forget_rows(self) -> None:
        """Put a close copy of the fitted function, which needs no training row, in its place.

        An additive kernel is a curve for each column. So is the first-order term of the others, and
        what they add to it is interpolated between invented landmarks.
        """
        self.rows_: np.ndarray
        self.coefficients_: np.ndarray
        if not self.rows_held:
            return
        if self.kernel == "additive":
            self.curves_ = self._curves(self.coefficients_)
            self.rows_, self.coefficients_ = self.rows_[:0].copy(), self.coefficients_[:0].copy()
            return
        landmarks = invented_rows(self.rows_, self.coefficients_)
        similarities = self._similarities(landmarks, self.rows_ * self.stretch_)
        self.curves_ = self._curves(self.coefficients_ * similarities.mean(axis=0)[:, None])
        rest = similarities @ self.coefficients_ - self.curves_.total(landmarks)
        gram = self._similarities(None, landmarks * self.stretch_)
        means, variance = _centre(gram, np.full(len(gram), 1 / len(gram)))
        self.rows_ = landmarks
        self.coefficients_ = _solve(gram, _SMOOTHING * variance, rest - rest.mean(axis=0))
        self.intercepts_ = self.intercepts_ + rest.mean(axis=0) - means @ self.coefficients_

    def _curves(self, coefficients: np.ndarray) -> "Curves":
        """By column, the sum over the rows of a coefficient times the kernel's exponent."""
        count = int(np.clip(len(self.rows_) // _ROWS_A_SUMMARY, 3, _MOST_KNOTS))
        ranks = np.linspace(0, len(self.rows_) - 1, count).round().astype(int)
        # Values that occur, so that the curve of a category or a grade stays exact.
        knots = np.sort(self.rows_, axis=0)[ranks].T.copy()
        columns = np.ascontiguousarray(self.rows_.T, dtype=float)
        is_squared = self.kernel == "gaussian"
        sums = _weighted_gaps(knots, columns, np.ascontiguousarray(coefficients.T), is_squared)
        factors = self.stretch_**2 / 2 if is_squared else self.stretch_
        return Curves(knots, -self.gamma * factors[:, None, None] * sums)

    def _stretch(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A factor for each column, which weights it and makes the mean distance about 1."""
        weights = np.ones(X.shape[1])
        if self.relevance or self.redundancy:
            Z = standardised(X)
        else:
            Z = X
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
        means = weights @ X / weights.sum()
        roots = np.sqrt(weights)[:, None]
        rows = (X - means) * self.stretch_ * roots
        targets = targets * roots
        if X.shape[1] <= len(X):
            slopes = _solve(rows.T @ rows, self.penalty, rows.T @ targets)
        else:
            slopes = rows.T @ _solve(rows @ rows.T, self.penalty, targets)
        self.coefficients_ = slopes * self.stretch_[:, None]
        self.intercepts_ -= means @ self.coefficients_

    def _fit_exactly(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.rows_ = X
        rows = (X - X.mean(axis=0)) * self.stretch_
        for precision in (np.float32, np.float64):  # The first takes two thirds of the time.
            gram = self._similarities(None, rows.astype(precision))
            means, variance = _centre(gram, (weights / weights.sum()).astype(precision))
            ridge = self.penalty * variance / weights
            if ridge.min() >= _RIDGE_THAT_HIDES_ROUNDING:
                break
        self.coefficients_ = _solve(gram, ridge, targets.astype(precision)).astype(float)
        self.intercepts_ -= means @ self.coefficients_

    def _fit_on_landmarks(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Nyström's method: every row is fitted, but only a few carry a coefficient."""
        count = LANDMARKS
        self.rows_ = X[np.random.default_rng(0).choice(len(X), count, replace=False)]
        rows = self.rows_ * self.stretch_
        gram = self._similarities(None, rows)
        _, variance = _centre(gram, np.full(count, 1 / count))
        products = self.penalty * variance * gram
        sums = np.zeros(count)
        moments = np.zeros((count, targets.shape[1]))
        for at in batches(np.arange(len(X)), count):
            features = self._similarities(X[at], rows)
            roots = np.sqrt(weights[at])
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
        if X is None:
            some = rows
        else:
            some = X * self.stretch_
        if self.kernel == "gaussian":
            distances = squared_distances(some, rows)
            distances *= -self.gamma / 2
        else:
            distances = city_block_distances(some, rows)
            distances *= -self.gamma
        if self.kernel == "additive":
            return distances
        return np.exp(distances, out=distances)


@dataclass
class KernelRidge(Learner, KernelRegression):
    """Regresses each class's indicator, and takes a sigmoid of the result as its probability."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        targets = indicators(y)
        totals = np.bincount(y, sample_weight)
        self.shares_ = (totals / totals.sum())[-targets.shape[1] :]
        return KernelRegression.fit(self, X, targets, sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self.shares_
        gains = (KernelRegression.predict(self, X) - shares) / np.sqrt(shares * (1 - shares))
        return from_scores(np.log(shares / (1 - shares)) + 2.5 * gains)


def invented_rows(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Draws from a normal distribution with the columns' means, variances and main correlations.

    They follow from sums over all rows, in few directions, so none is near one row by more than
    chance. The first directions are those in which the ``targets`` change.

    References
    ----------
    Halko, Martinsson and Tropp, "Finding structure with randomness", SIAM Rev 53:217-288, 2011.
    """
    count = _INVENTED_ROWS
    n_directions = int(np.clip(len(X) // _ROWS_A_SUMMARY, 1, _MOST_DIRECTIONS))
    noise = _normal_draws(X.shape[1], count + _MOST_DIRECTIONS)
    means = X.mean(axis=0)
    centred = X - means
    sketch = np.hstack([targets, centred @ noise[count : count + n_directions].T])
    products = sketch.T @ sketch
    products[np.diag_indices_from(products)] *= 1 + 1e-8
    factor = np.linalg.cholesky(products + 1e-12 * np.eye(len(products)))
    directions = solve_triangular(factor, sketch.T @ centred, lower=True, check_finite=False)
    unexplained = np.einsum("ij,ij->j", centred, centred) - (directions**2).sum(axis=0)
    along = np.random.default_rng(1).standard_normal((count, len(directions)))
    spread = along @ directions + noise[:count] * np.sqrt(unexplained.clip(0))
    return means + spread / np.sqrt(len(X))


@lru_cache(maxsize=8)
def _normal_draws(n_columns: int, n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_rows, n_columns))


@compiled(fastmath=True)
def _weighted_gaps(
    knots: np.ndarray, columns: np.ndarray, coefficients: np.ndarray, is_squared: bool
) -> np.ndarray:
    """By column, knot and target: the sum over rows of a coefficient times the gap to the knot."""
    sums = np.empty((*knots.shape, len(coefficients)))
    for column in range(len(knots)):
        for knot in range(knots.shape[1]):
            for target in range(len(coefficients)):
                total = 0.0
                for row in range(columns.shape[1]):
                    gap = abs(knots[column, knot] - columns[column, row])
                    total += coefficients[target, row] * (gap * gap if is_squared else gap)
                sums[column, knot, target] = total
    return sums


@compiled()
def _sum_of_curves(columns: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """By row and target. Each curve is straight between its knots."""
    totals = np.zeros((heights.shape[2], columns.shape[1]))
    for column in range(len(columns)):
        for target in range(len(totals)):
            for row in range(columns.shape[1]):  # Adding to a slice would compile for two seconds.
                totals[target, row] += heights[column, 0, target]
            for knot in range(knots.shape[1] - 1):
                start = knots[column, knot]
                width = knots[column, knot + 1] - start
                if width == 0:
                    continue
                slope = (heights[column, knot + 1, target] - heights[column, knot, target]) / width
                for row in range(columns.shape[1]):
                    totals[target, row] += slope * min(max(columns[column, row] - start, 0), width)
    return totals.T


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
