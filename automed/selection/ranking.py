"""Selectors that rank columns by a statistic: ANOVA, mRMR and ReliefF."""

import numpy as np
from scipy.spatial.distance import cdist

from automed.compiled import compiled
from automed.selection.base import Selector, as_classes
from automed.statistics.columns import best_first, f_statistic, standardised
from automed.statistics.neighbours import city_block_distances, smallest

_MOST_LEVELS = 10  # A column with no more distinct values is compared by equality.
_DISTANCES_AT_ONCE = 2_000_000
_FEWEST_KEPT = 8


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


class ReliefSelector(Selector):
    """Keep the features that best separate each row from its nearest rows of other classes.

    This is ReliefF (Kononenko, 1994) as ReBATE defines it (Urbanowicz et al., 2018). With
    ``groups``, no neighbour comes from the row's own patient.

    Parameters
    ----------
    k : int, default=10
        How many features to keep.
    n_neighbors : int, default=10
        Neighbours in each class. It is multiplied by the mean number of rows a patient, so that
        one similar patient does not supply them all.
    iterations : int, default=1
        After each but the last, the columns with the lowest weights are dropped (TuRF; Moore and
        White, 2007). Noise then no longer decides who is near, so interactions stand out.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.
    scores_ : ndarray
        Each column's last weight. Without ``groups``, those of one iteration equal skrebate's.

    Examples
    --------
    >>> from automed.selection import ReliefSelector
    >>> from sklearn.datasets import load_iris
    >>> ReliefSelector(k=2).fit(*load_iris(return_X_y=True)).get_support().tolist()
    [False, False, True, True]
    """

    def __init__(self, k: int = 10, n_neighbors: int = 10, iterations: int = 1) -> None:
        self.k = k
        self.n_neighbors = n_neighbors
        self.iterations = iterations

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        labels = as_classes(labels)
        self.scores_ = self._weights(X, labels, groups)
        ranking = best_first(self.scores_)
        sizes = np.geomspace(X.shape[1], min(_FEWEST_KEPT, X.shape[1]), self.iterations)
        for size in sizes[1:].round().astype(int):
            kept = ranking[:size]
            self.scores_[kept] = self._weights(X[:, kept], labels, groups)
            ranking[:size] = kept[best_first(self.scores_[kept])]
        return ranking

    def _weights(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        if groups is None:
            patients = np.arange(len(X))
        else:
            patients = groups
        ordered = np.sort(X, axis=0)
        span = ordered[-1] - ordered[0]
        unit = np.ascontiguousarray((X - ordered[0]) / np.where(span > 0, span, 1))
        discrete = np.count_nonzero(np.diff(ordered, axis=0), axis=0) < _MOST_LEVELS
        # Beside discrete columns, any gap above one deviation counts in full.
        if discrete.any():
            ramp = np.where(discrete, 0, unit.std(axis=0))
        else:
            ramp = np.ones(len(span))
        continuous, levels = (np.ascontiguousarray(unit[:, kind]) for kind in (~discrete, discrete))

        n_neighbors = round(self.n_neighbors * len(X) / (patients.max() + 1))
        scores = np.zeros(X.shape[1])
        for rows in np.array_split(np.arange(len(X)), 1 + len(X) ** 2 // _DISTANCES_AT_ONCE):
            some = continuous  # All rows at once take half the time, as distances are symmetric.
            if len(rows) < len(X):
                some = continuous[rows]
            distances = city_block_distances(some, continuous)
            if discrete.any():
                distances += cdist(levels[rows], levels, "hamming") * X.shape[1]
            distances[patients[rows, None] == patients] = np.inf
            neighbours, weights = _neighbours(distances, labels[rows], labels, n_neighbors)
            scores += _weighted_gaps(unit, rows, neighbours, weights, ramp) / len(X)
        return scores


def _neighbours(
    distances: np.ndarray, own_labels: np.ndarray, labels: np.ndarray, n_neighbors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest in every class, with weights below 0 for hits and above for misses."""
    nearest = []
    n_classes = labels.max() + 1
    for label in range(n_classes):
        members = np.flatnonzero(labels == label)
        count = min(n_neighbors, len(members))
        nearest.append(smallest(distances, members, count))
    neighbours = np.hstack(nearest)
    allowed = np.isfinite(np.take_along_axis(distances, neighbours, axis=1))
    classes = labels[neighbours[0]]
    hits = allowed & (classes == own_labels[:, None])
    misses = allowed & ~hits
    n_hits, n_misses = (np.maximum(kind.sum(axis=1), 1)[:, None] for kind in (hits, misses))
    class_share = (misses @ np.eye(n_classes)[classes])[:, classes] / n_misses
    return neighbours, misses * class_share * (n_classes - 1) / n_misses - hits / n_hits


@compiled()
def _weighted_gaps(
    unit: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    ramp: np.ndarray,
) -> np.ndarray:
    totals = np.zeros(unit.shape[1])
    for at in range(len(rows)):
        for rank in range(neighbours.shape[1]):
            row = rows[at]
            other = neighbours[at, rank]
            weight = weights[at, rank]
            for column in range(unit.shape[1]):
                gap = abs(unit[row, column] - unit[other, column])
                totals[column] += weight * (1.0 if gap > ramp[column] else gap)
    return totals
