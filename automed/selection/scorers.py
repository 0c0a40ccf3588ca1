"""Fast scores of a subset of columns on left-out patients: by ridge regression, and by neighbours.

The ridge score is the leave-one-patient-out error, in closed form.
Let M map a column to its ridge residual on the features so far. The held-out residuals of a
patient's rows are M's diagonal block for that patient, inverted, times their ordinary residuals.
Adding a feature changes M by rank one, so both kinds of residual, of the targets and of every
candidate, follow in O(rows) each and M is never built. This extends Pahikkala, Airola and
Salakoski's greedy RLS (2010) from rows to patients.

The neighbour score sees interactions, U shapes and steps, which a linear model's cannot.
Each row is predicted by the mean of other patients' rows, weighted by a Gaussian of their distance
(Nadaraya and Watson, 1964). A subset's weights are the product of its features' weights, so each
subset costs one pass over the pairs of rows.
"""

from functools import reduce

import numpy as np
from scipy.special import ndtri

from automed.compiled import compiled
from automed.statistics.columns import best_first, indicators, standardised

PENALTY_PER_ROW = 0.02

_MOST_ROWS = 300
_MOST_COLUMNS_TO_PAIR = 2000
_COLUMNS_TO_PAIR_A_ROW = 8  # Among more pairs than that, few rows cannot tell a real one from luck.
_PAIRS = 4
_SINGLES = 12
_PRIOR_ROWS = 1.0  # A row with few neighbours is predicted as the mean.


class RidgeScorer:
    """Scores subsets by minus the held-out squared error, as a share of the labels' variance."""

    def __init__(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> None:
        if groups is None:
            patients = np.arange(len(X))
        else:
            patients = groups
        order = np.argsort(patients, kind="stable")
        targets = indicators(labels)
        targets = targets / np.sqrt(len(X) * targets.var(axis=0).sum())
        self._bounds = np.concatenate([[0], np.cumsum(np.bincount(patients))])
        self._penalty = PENALTY_PER_ROW * len(X)
        self._features = np.ascontiguousarray(standardised(X)[order].T)
        self._n_targets = targets.shape[1]

        # Axes: column (features, then targets), ordinary or held-out residual, row.
        columns = np.vstack([self._features, targets[order].T])
        self._start = np.ascontiguousarray(np.stack([columns, columns], axis=1))
        _enter(np.ones(len(X)), np.ones((2, len(X))), 0.0, self._bounds, self._start)
        self._current = self._start.copy()

    def score(self, subset: np.ndarray) -> float:
        return -_error_of(self._features, self._start, subset, self._penalty, self._bounds)

    def scores_with(self, candidates: np.ndarray) -> np.ndarray:
        """The score of the features added so far together with each candidate."""
        targets = self._current[-self._n_targets :]
        return -_errors_with(
            self._features, self._current, candidates, self._penalty, self._bounds, targets
        )

    def add(self, feature: int) -> None:
        pivot = self._current[feature].copy()
        _enter(self._features[feature], pivot, self._penalty, self._bounds, self._current)


@compiled(fastmath=True, error_model="numpy")
def _enter(
    feature: np.ndarray, pivot: np.ndarray, penalty: float, bounds: np.ndarray, state: np.ndarray
) -> None:
    """Update the residuals in ``state`` for a new feature, whose own residuals are ``pivot``."""
    n_rows = len(feature)
    scale = penalty
    for row in range(n_rows):
        scale += feature[row] * pivot[0, row]
    is_one_row_each = len(bounds) > n_rows
    leverage = np.empty(n_rows)
    if is_one_row_each:
        for row in range(n_rows):
            leverage[row] = pivot[1, row] ** 2 / (scale - pivot[1, row] * pivot[0, row])
    for column in range(len(state)):
        slope = 0.0
        for row in range(n_rows):
            slope += feature[row] * state[column, 0, row]
        slope /= scale
        for kind in range(2):
            for row in range(n_rows):
                state[column, kind, row] -= slope * pivot[kind, row]
        if is_one_row_each:  # The loop below, in a form that vectorises.
            for row in range(n_rows):
                state[column, 1, row] += leverage[row] * state[column, 0, row]
            continue
        for patient in range(len(bounds) - 1):
            overlap = 0.0
            room = scale
            for row in range(bounds[patient], bounds[patient + 1]):
                overlap += pivot[1, row] * state[column, 0, row]
                room -= pivot[1, row] * pivot[0, row]
            for row in range(bounds[patient], bounds[patient + 1]):
                state[column, 1, row] += pivot[1, row] * overlap / room


@compiled(fastmath=True)
def _error_of(
    features: np.ndarray, start: np.ndarray, subset: np.ndarray, penalty: float, bounds: np.ndarray
) -> float:
    n_targets = len(start) - len(features)
    state = np.empty((len(subset) + n_targets, 2, start.shape[2]))
    for at in range(len(state)):  # Numba's own indexing copies five times as slowly.
        if at < len(subset):
            column = subset[at]
        else:
            column = len(features) + at - len(subset)
        for kind in range(2):
            for row in range(start.shape[2]):
                state[at, kind, row] = start[column, kind, row]
    for at, feature in enumerate(subset):
        _enter(features[feature], state[at], penalty, bounds, state[at + 1 :])
    return _held_out_error(state[len(subset) :])


@compiled(fastmath=True)
def _held_out_error(targets: np.ndarray) -> float:
    error = 0.0
    for target in range(len(targets)):
        for row in range(targets.shape[2]):
            error += targets[target, 1, row] ** 2
    return error


@compiled(fastmath=True)
def _errors_with(
    features: np.ndarray,
    state: np.ndarray,
    candidates: np.ndarray,
    penalty: float,
    bounds: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    errors = np.zeros(len(candidates))
    for at in range(len(candidates)):
        trial = targets.copy()
        _enter(features[candidates[at]], state[candidates[at]], penalty, bounds, trial)
        errors[at] = _held_out_error(trial)
    return errors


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
        self._targets = np.ascontiguousarray(targets.T, dtype=np.float32)
        if groups is None:
            patients = rows
        else:
            patients = groups[rows]
        self._start = (patients[:, None] != patients).astype(np.float32)
        self._current = self._start
        self._places = np.zeros(X.shape[1], dtype=int)  # Of each candidate among the weights.
        self._places[self.candidates] = np.arange(len(self.candidates))
        self._weights = _weights_by_feature(X[np.ix_(rows, self.candidates)])

    def score(self, subset: np.ndarray) -> float:
        return self._score(self._start, subset)

    def scores_with(self, candidates: np.ndarray) -> np.ndarray:
        """The score of the features added so far together with each candidate, or row of them."""
        return np.array([self._score(self._current, np.atleast_1d(each)) for each in candidates])

    def add(self, feature: int) -> None:
        self._current = self._current * self._weights[self._places[feature]]

    def _score(self, start: np.ndarray, features: np.ndarray) -> float:
        return -_error(start, self._weights, self._places[features], self._targets)


def _weights_by_feature(X: np.ndarray) -> np.ndarray:
    """By feature, row and other row: how near the two are in that feature's normal scores."""
    exponents = np.empty((X.shape[1], len(X), len(X)), np.float32)
    for values, own in zip(X.T, exponents, strict=True):
        ordered = np.sort(values)
        ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") + 1) / 2
        _fill_exponents(ndtri(ranks / (len(values) + 1)).astype(np.float32), own)
        np.exp(own, out=own)
    return exponents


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


@compiled(fastmath=True)
def _fill_exponents(values: np.ndarray, exponents: np.ndarray) -> None:
    for row in range(len(values)):
        for other in range(len(values)):
            # The floor keeps products of weights away from subnormal numbers, which are slow.
            square = (values[row] - values[other]) * (values[row] - values[other])
            exponents[row, other] = max(np.float32(-1.5) * square, np.float32(-8))


@compiled(fastmath=True)
def _error(
    start: np.ndarray, weights: np.ndarray, subset: np.ndarray, targets: np.ndarray
) -> float:
    error = 0.0
    products = np.empty(len(start), np.float32)  # One row at a time stays in the fastest cache.
    for row in range(len(start)):
        for other in range(len(start)):
            products[other] = start[row, other] * weights[subset[0], row, other]
        for feature in subset[1:]:
            for other in range(len(start)):
                products[other] *= weights[feature, row, other]
        for at in range(len(targets)):
            total = np.float32(_PRIOR_ROWS)
            weighted = np.float32(0)
            for other in range(len(start)):
                total += products[other]
                weighted += products[other] * targets[at, other]
            error += (targets[at, row] - weighted / total) ** 2
    return error
