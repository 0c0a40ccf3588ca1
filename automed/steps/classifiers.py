"""Classifiers whose work is matrix products, which keeps them quick with thousands of columns."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from automed.outcomes.class_models import from_scores
from automed.statistics.columns import indicators, standardised
from automed.statistics.neighbours import batches, city_block_distances, squared_distances

KERNELS = ("linear", "additive", "laplacian", "gaussian")
_MOST_ROWS_TO_SOLVE_EXACTLY = 700
_RIDGE_THAT_HIDES_ROUNDING = 0.01
_LANDMARKS = 300


class Learner(ClassifierMixin, BaseEstimator):
    """A subclass is a dataclass of its settings. It takes complete float arrays, unchecked."""

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        """The labels as 0, 1, ... with none skipped."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        return labels

    @abstractmethod
    def predict_proba(self, X: np.ndarray) -> np.ndarray: ...

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@dataclass
class SupportVectors(Learner):
    """LIBSVM, one class against the rest, with a sigmoid of the margin as the probability.

    ``gamma`` is in units of one over the total variance, so that one range fits any subset size.

    References
    ----------
    Chang and Lin, "LIBSVM: a library for support vector machines", ACM TIST 2:27, 2011.
    """

    C: float = 1.0
    gamma: float = 1.0
    kernel: str = "rbf"

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        self.scale_ = 1 / (X.var(axis=0).sum() or 1)
        gram = self._kernel(X, X)
        targets = indicators(y)
        coefficients = np.zeros(targets.shape)
        self.intercepts_ = np.zeros(targets.shape[1])
        for at, target in enumerate(targets.T):
            machine = SVC(C=self.C, kernel="precomputed", max_iter=200 * len(X))
            machine.fit(gram, target.astype(int), sample_weight)
            coefficients[machine.support_, at] = machine.dual_coef_[0]
            self.intercepts_[at] = machine.intercept_[0]
        used = coefficients.any(axis=1)
        self.vectors_ = X[used]
        self.coefficients_ = coefficients[used]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        margins = [
            self._kernel(batch, self.vectors_) @ self.coefficients_
            for batch in batches(X, len(self.vectors_))
        ]
        return from_scores(2 * (np.vstack(margins) + self.intercepts_))

    def _kernel(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return some @ others.T * self.scale_
        if self.kernel != "rbf":
            raise ValueError(f"kernel must be rbf or linear, not {self.kernel!r}.")
        distances = squared_distances(some, others)
        distances *= -self.gamma * self.scale_
        return np.exp(distances, out=distances)


@dataclass
class NearestNeighbours(Learner):
    """Votes weighted by inverse distance. Never more than half of the rows vote."""

    n_neighbors: int = 5

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        y = self._encoded(y)
        self.rows_ = X
        self.classes_of_rows_ = np.eye(y.max() + 1)[y]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        votes = np.vstack([self._votes(batch) for batch in batches(X, len(self.rows_))])
        return votes / votes.sum(axis=1, keepdims=True)

    def _votes(self, X: np.ndarray) -> np.ndarray:
        distances = squared_distances(X, self.rows_)
        count = min(self.n_neighbors, len(self.rows_) // 2)
        # Rows tied with the last neighbour vote too, or the order of the table would matter.
        radius = np.partition(distances, count - 1, axis=1)[:, [count - 1]] * (1 + 1e-9) + 1e-9
        near = np.nonzero(distances <= radius)
        weights = np.zeros_like(distances)
        weights[near] = (distances[near] + 0.05 * radius[near[0], 0]) ** -0.5
        return weights @ self.classes_of_rows_


@dataclass
class LinearDiscriminant(Learner):
    """LDA with shrinkage. It solves the smaller of the primal and dual problems."""

    shrinkage: float = 0.5

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        y = self._encoded(y)
        counts = np.bincount(y)
        means = np.eye(len(counts))[y].T @ X / counts[:, None]
        within = (X - means[y]) * np.sqrt((1 - self.shrinkage) / len(X))
        ridge = self.shrinkage * np.mean((X - means[y]) ** 2) + 1e-9
        if X.shape[1] <= len(X):
            self.slopes_ = np.linalg.solve(within.T @ within + ridge * np.eye(X.shape[1]), means.T)
        else:
            dual = np.linalg.solve(within @ within.T + ridge * np.eye(len(X)), within @ means.T)
            self.slopes_ = (means.T - within.T @ dual) / ridge
        self.intercepts_ = np.log(counts) - np.einsum("ij,ji->i", means, self.slopes_) / 2
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_scores(X @ self.slopes_ + self.intercepts_)


@dataclass
class NaiveBayes(Learner):
    """Gaussian naive Bayes, with the evidence of p columns divided by the root of p.

    Correlated columns would otherwise drive every probability to exactly 0 or 1, losing the order.
    """

    var_smoothing: float = 0.1

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        y = self._encoded(y)
        counts = np.bincount(y)
        shares = np.eye(len(counts))[y].T / counts[:, None]
        self.means_ = shares @ X
        self.variances_ = shares @ (X - self.means_[y]) ** 2
        self.variances_ += self.var_smoothing * X.var(axis=0) + 1e-12
        self.log_priors_ = np.log(counts)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        misfits = [
            (X - mean) ** 2 @ (1 / variance) + np.log(variance).sum()
            for mean, variance in zip(self.means_, self.variances_, strict=True)
        ]
        return from_scores(self.log_priors_ - np.transpose(misfits) / (2 * np.sqrt(X.shape[1])))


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
        self.rows_ = X  # Not a copy, so that a stack's members store their rows once.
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
        self.rows_ = X[np.random.default_rng(0).choice(len(X), _LANDMARKS, replace=False)]
        rows = self.rows_ * self.stretch_
        gram = self._similarities(None, rows)
        _, variance = _centre(gram, np.full(_LANDMARKS, 1 / _LANDMARKS))
        products = self.penalty * variance * gram
        sums = np.zeros(_LANDMARKS)
        moments = np.zeros((_LANDMARKS, targets.shape[1]))
        for at in batches(np.arange(len(X)), _LANDMARKS):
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
