"""A score that sees interactions, U shapes and steps, which a linear model's score cannot.

Each row is predicted by the mean of other patients' rows, weighted by a Gaussian of their distance
(Nadaraya and Watson, 1964). A subset's weights are the product of its features' weights, so each
subset costs one pass over the pairs of rows.
"""

from functools import cache, reduce

import numpy as np
from numba import njit
from scipy.special import ndtri

from automed.statistics.columns import best_first, indicators, standardised

_MOST_ROWS = 300
_MOST_COLUMNS_TO_PAIR = 2000
_COLUMNS_TO_PAIR_A_ROW = 8  # Among more pairs than that, few rows cannot tell a real one from luck.
_PAIRS = 4
_SINGLES = 12
_PRIOR_ROWS = 1.0  # A row with few neighbours is predicted as the mean.


class NeighbourScorer:
    """Scores subsets by minus the held-out squared error, as a share of the labels' variance.

    ``candidates`` are the few features worth scoring, and ``pairs`` those of them whose product
    follows the labels: two features can matter together though neither does alone.
    """

    def __init__(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> None:
        targets = standardised(indicators(labels))
        self.pairs, self.candidates = _shortlist(standardised(X), targets)
        # Cases first, so that the sample of a large table keeps a rare class.
        rarity = np.abs(targets).max(axis=1) * np.random.default_rng(0).random(len(X)) ** 0.5
        rows = np.sort(best_first(rarity)[:_MOST_ROWS])
        targets = standardised(targets[rows]) / np.sqrt(len(rows) * targets.shape[1])
        self._X, self._targets = X[rows], np.ascontiguousarray(targets.T, dtype=np.float32)
        patients = rows if groups is None else groups[rows]
        self._start = (patients[:, None] != patients).astype(np.float32)
        self._current = self._start
        self._weights = cache(self._weights_of)

    def score(self, subset: np.ndarray) -> float:
        return self._score(self._start, subset)

    def scores_with(self, candidates: np.ndarray) -> np.ndarray:
        """The score of the features added so far together with each candidate, or row of them."""
        return np.array([self._score(self._current, np.atleast_1d(each)) for each in candidates])

    def add(self, feature: int) -> None:
        self._current = self._current * self._weights(feature)

    def _score(self, weights: np.ndarray, features: np.ndarray) -> float:
        for feature in features[:-1]:
            weights = weights * self._weights(feature)
        return -_error(weights, self._weights(features[-1]), self._targets)

    def _weights_of(self, feature: int) -> np.ndarray:
        values, ordered = self._X[:, feature], np.sort(self._X[:, feature])
        ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") + 1) / 2
        normal = ndtri(ranks / (len(values) + 1)).astype(np.float32)
        exponents = _exponents(normal)
        return np.exp(exponents, out=exponents)


def _shortlist(Z: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs whose products follow the targets best, and their features with the best others."""
    Z = standardised(Z.clip(-2.5, 2.5)).astype(np.float32)
    targets = targets.astype(np.float32)
    alone = ((targets.T @ Z) ** 2 + (targets.T @ standardised(np.abs(Z))) ** 2).sum(axis=0)
    singles = best_first(alone)
    paired = singles[: min(_MOST_COLUMNS_TO_PAIR, _COLUMNS_TO_PAIR_A_ROW * len(Z))]
    Z = Z[:, paired]
    products = (Z.T @ (Z * target[:, None]) for target in targets.T)
    together = reduce(np.maximum, (np.abs(each, out=each) for each in products))
    np.fill_diagonal(together, -1)
    partners = together.argmax(axis=1)
    best = best_first(together[np.arange(len(paired)), partners])[: 2 * _PAIRS]
    pairs = np.unique(np.sort(paired[np.column_stack([best, partners[best]])]), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs, np.r_[singles[:_SINGLES], np.setdiff1d(pairs, singles[:_SINGLES])]


@njit(cache=True, fastmath=True)
def _exponents(values: np.ndarray) -> np.ndarray:
    exponents = np.empty((len(values), len(values)), np.float32)
    for row in range(len(values)):
        for other in range(len(values)):
            # The floor keeps products of weights away from subnormal numbers, which are slow.
            exponents[row, other] = max(-1.5 * (values[row] - values[other]) ** 2, -8)
    return exponents


@njit(cache=True, fastmath=True)
def _error(weights: np.ndarray, factors: np.ndarray, targets: np.ndarray) -> float:
    error = 0.0
    for target in targets:
        for row in range(len(weights)):
            total, weighted = np.float32(_PRIOR_ROWS), np.float32(0)
            for other in range(len(weights)):
                weight = weights[row, other] * factors[row, other]
                total += weight
                weighted += weight * target[other]
            error += (target[row] - weighted / total) ** 2
    return error
