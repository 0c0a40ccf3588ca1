"""Selection by the Lasso path of a Cox model."""

import numpy as np

from automed.selection.base import Selector
from automed.statistics import cox
from automed.statistics.columns import best_first, standardised
from automed.statistics.survival import from_structured

_SHARES = np.geomspace(0.95, 0.01, 45)  # Of the penalty at which the first feature enters.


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
    >>> from automed.selection.lasso_cox import LassoCoxSelector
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
        Z, entered = standardised(X), list[int]()
        penalties = _SHARES * cox.highest_penalty(Z, labels)
        for coefficients in cox.elastic_net_path(Z, labels, penalties, 1.0, tol=0.01):
            used = best_first(np.abs(coefficients))[: np.count_nonzero(coefficients)]
            entered += [column for column in used.tolist() if column not in entered]
            if len(entered) >= min(self.k, X.shape[1]):
                break
        return entered or [0]
