"""Classifiers whose work is matrix products, which keeps them quick with thousands of columns."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from automed.outcomes.class_models import from_scores
from automed.statistics.columns import indicators
from automed.statistics.neighbours import batches, squared_distances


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
class KernelMachine:
    """What LIBSVM's classifier and its regressor share.

    ``gamma`` is in units of one over the total variance, so that one range fits any subset size.

    References
    ----------
    Chang and Lin, "LIBSVM: a library for support vector machines", ACM TIST 2:27, 2011.
    """

    C: float = 1.0
    gamma: float = 1.0
    kernel: str = "rbf"

    def _gram(self, X: np.ndarray) -> np.ndarray:
        self.scale_ = 1 / (X.var(axis=0).sum() or 1)
        return self._kernel(X, X)

    def _margins(self, X: np.ndarray) -> np.ndarray:
        self.vectors_: np.ndarray
        self.coefficients_: np.ndarray
        self.intercepts_: np.ndarray
        margins = [
            self._kernel(batch, self.vectors_) @ self.coefficients_
            for batch in batches(X, len(self.vectors_))
        ]
        return np.vstack(margins) + self.intercepts_

    def _kernel(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return some @ others.T * self.scale_
        if self.kernel != "rbf":
            raise ValueError(f"kernel must be rbf or linear, not {self.kernel!r}.")
        distances = squared_distances(some, others)
        distances *= -self.gamma * self.scale_
        return np.exp(distances, out=distances)


class SupportVectors(KernelMachine, Learner):
    """One class against the rest, with a sigmoid of the margin as the probability."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        gram = self._gram(X)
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
        return from_scores(2 * self._margins(X))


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
