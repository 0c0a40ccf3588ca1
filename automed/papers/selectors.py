"""The selectors with the papers' own scoring. A search uses faster scoring."""

from typing import Any

import numpy as np
from scipy.linalg import inv
from sklearn.linear_model import Lasso, LassoCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from automed.selection import BPSOSelector, ForwardSelector, LassoSelector

_PAPER_PENALTIES = np.logspace(-3, 1, 50)


def svm_forward_selector(**settings: Any) -> ForwardSelector:
    """Forward selection by the cross-validated accuracy of an RBF SVM."""
    return ForwardSelector(SVC(), scoring=_share_correct, **settings)


def _share_correct(model: SVC, X: np.ndarray, labels: np.ndarray) -> float:
    """Accuracy without scikit-learn's input checks, which take a fifth of the time."""
    return float(np.mean(model.predict(X) == labels))


class PaperLasso(LassoSelector):
    """Cross-validates Li and Jiao's 50 penalties. ``lasso_`` is the fitted regression."""

    def _lasso(self, labels: np.ndarray, groups: np.ndarray) -> Lasso | LassoCV:
        self.lasso_ = super()._lasso(labels, groups)
        if self.alpha is None:
            self.lasso_.set_params(alphas=_PAPER_PENALTIES)
        return self.lasso_


class LeaveOneOutSwarm(BPSOSelector):
    """Particle swarm selection, scored by leave-one-out accuracy."""

    def _scorer(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> Any:
        return LeaveOneOutAccuracy(X, labels, np.arange(len(X)) if groups is None else groups)


class LeaveOneOutAccuracy:
    """The accuracy of a least-squares RBF SVM, with each patient left out in turn.

    An ordinary SVM needs one fit for each row of each subset. This one has a closed form: invert
    a patient's block of the inverse kernel, and multiply by their dual weights.
    """

    def __init__(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
        self._X = X
        self._signs = 2.0 * labels - 1
        order = np.argsort(groups, kind="stable")
        sizes = np.bincount(groups)[groups[order]]
        # Patients with equally many rows are solved for together.
        self._batches = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def score(self, subset: np.ndarray) -> float:
        kernel = rbf_kernel(self._X[:, subset]) + 1  # The constant stands for the intercept.
        inverse = inv(kernel + np.eye(len(kernel)), assume_a="pos")
        weights = inverse @ self._signs
        margins = self._signs.copy()
        for rows in self._batches:
            blocks = inverse[rows[:, :, None], rows[:, None, :]]
            margins[rows] -= np.linalg.solve(blocks, weights[rows, None])[..., 0]
        return float(np.mean(margins * self._signs > 0))
