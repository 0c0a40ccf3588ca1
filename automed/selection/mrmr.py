"""Minimum redundancy, maximum relevance."""

import numpy as np

from automed.selection.base import Selector
from automed.statistics.columns import f_statistic, standardised


class MRMRSelector(Selector):
    """Keep features that are relevant and not redundant.

    Each step adds the feature with the highest F over its mean correlation with those kept. This is
    the FCQ scheme of Ding and Peng, "Minimum redundancy feature selection from microarray gene
    expression data" (2005).

    Parameters
    ----------
    k : int, default=10
        How many features to keep.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.

    Examples
    --------
    >>> from automed.selection import MRMRSelector
    >>> from sklearn.datasets import load_iris
    >>> MRMRSelector(k=2).fit_transform(*load_iris(return_X_y=True)).shape
    (150, 2)
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> list[int]:
        Z = standardised(X)
        relevance = f_statistic(Z, labels)
        redundancy = np.zeros(Z.shape[1])
        chosen = [int(relevance.argmax())]
        while len(chosen) < min(self.k, Z.shape[1]):
            # The floor stops a noise column from winning by chance orthogonality.
            redundancy += np.maximum(np.abs(Z[:, chosen[-1]] @ Z) / len(Z), 0.05)
            quotient = relevance / redundancy
            quotient[chosen] = -1
            chosen.append(int(quotient.argmax()))
        return chosen
