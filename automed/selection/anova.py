"""Ranking by one-way analysis of variance."""

import numpy as np

from automed.selection.base import Selector
from automed.statistics.columns import best_first, f_statistic, standardised


class AnovaSelector(Selector):
    """Keep the features with the highest F statistic.

    Parameters
    ----------
    k : int, default=10
        How many features to keep.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.
    scores_ : ndarray
        Each column's F statistic.

    Examples
    --------
    >>> from automed.selection import AnovaSelector
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> AnovaSelector(k=1).fit(X, y).get_feature_names_out().tolist()
    ['petal length (cm)']
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        self.scores_ = f_statistic(standardised(X), labels)
        return best_first(self.scores_)
