"""Selection by the Lasso, for a regression and for a Cox model."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV, lars_path

from automed.quiet import ignoring
from automed.selection.base import Selector, as_classes
from automed.statistics import cox
from automed.statistics.columns import best_first, indicators, standardised
from automed.statistics.splits import assign_folds, splits_of
from automed.statistics.survival import from_structured

_SHARES = np.geomspace(0.95, 0.01, 45)  # Of the penalty at which the first feature enters.


class LassoSelector(Selector):
    """Keep the features that a Lasso on standardised columns uses (Tibshirani, 1996).

    Three or more classes are regressed one against the rest. At least one feature is kept.

    Parameters
    ----------
    k : int, default=None
        Keep the first ``k`` features to enter the regularisation path. Without it, keep those with
        a coefficient at ``alpha``.
    alpha : float, default=None
        The penalty. Without it, cross-validation chooses one.
    cv : int, default=5
        The number of folds, of whole patients, that choose ``alpha``.
    random_state : int, default=0
        The seed of the folds.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.
    scores_ : ndarray
        Each column's absolute coefficient or, with ``k``, the penalty at which it enters.

    Examples
    --------
    >>> from automed.selection import LassoSelector
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> LassoSelector(k=2).fit(X, y).get_feature_names_out().tolist()
    ['worst perimeter', 'worst concave points']
    """

    def __init__(
        self, k: int | None = None, alpha: float | None = None, cv: int = 5, random_state: int = 0
    ) -> None:
        self.k = k
        self.alpha = alpha
        self.cv = cv
        self.random_state = random_state

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        Z, targets = standardised(X), indicators(labels)
        targets = targets - targets.mean(axis=0)
        with ignoring(ConvergenceWarning):
            # Near-duplicate columns, the rule in radiomics, only make the path skip one of them.
            if self.k is not None:
                scores = [_entry_penalty(Z, target, self.k) for target in targets.T]
            else:
                lasso = self._lasso(labels, np.arange(len(Z)) if groups is None else groups)
                scores = [np.abs(lasso.fit(Z, target).coef_) for target in targets.T]
        self.scores_ = np.max(scores, axis=0)
        if not self.scores_.any():
            return best_first(np.abs(targets.T @ Z).max(axis=0))[:1]
        return best_first(self.scores_)[: np.count_nonzero(self.scores_)]

    def _lasso(self, labels: np.ndarray, groups: np.ndarray) -> Lasso | LassoCV:
        if self.alpha is not None:
            return Lasso(self.alpha)
        folds = assign_folds(as_classes(labels), groups, self.cv, self.random_state)
        return LassoCV(alphas=30, eps=0.01, tol=1e-3, cv=splits_of(folds))


def _entry_penalty(Z: np.ndarray, target: np.ndarray, k: int) -> np.ndarray:
    """The penalty below which each column first has a coefficient; 0 if it has none by then."""
    # Columns also leave the path, so it takes more than k steps for k to have entered.
    penalties, _, path = lars_path(Z, target, method="lasso", max_iter=k + k // 2 + 4)
    used = path != 0
    return np.where(used.any(axis=1), penalties[used.argmax(axis=1) - 1], 0)


class LassoCoxSelector(Selector):
    """Keep the first features to enter a Cox model as its Lasso penalty falls (Tibshirani, 1997).

    ``y`` must be a time to event.

    Parameters
    ----------
    k : int, default=10
        The most features to keep.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.

    Examples
    --------
    >>> import numpy as np
    >>> from automed.selection.lasso import LassoCoxSelector
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(100, 5))
    >>> y = np.rec.fromarrays([random.random(100) < 0.8, random.exponential(np.exp(X[:, 3]))])
    >>> LassoCoxSelector(k=1).fit(X, y).selected_.tolist()
    [3]
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return from_structured(y)

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> list[int]:
        Z = standardised(X)
        entered = list[int]()
        penalties = _SHARES * cox.highest_penalty(Z, labels)
        for coefficients in cox.elastic_net_path(Z, labels, penalties, 1.0, tol=0.01):
            used = best_first(np.abs(coefficients))[: np.count_nonzero(coefficients)]
            entered += [column for column in used.tolist() if column not in entered]
            if len(entered) >= min(self.k, X.shape[1]):
                break
        return entered or [0]
