"""Leave-one-patient-out error of ridge regression, in closed form.

Let M map a column to its ridge residual on the features so far. The held-out residuals of a
patient's rows are M's diagonal block for that patient, inverted, times their ordinary residuals.
Adding a feature changes M by rank one, so both kinds of residual, of the targets and of every
candidate, follow in O(rows) each and M is never built. This extends Pahikkala, Airola and
Salakoski's greedy RLS (2010) from rows to patients.
"""

import numpy as np
from numba import njit

from automed.statistics.columns import indicators, standardised

PENALTY_PER_ROW = 0.02


class RidgeScorer:
    """Scores subsets by minus the held-out squared error, as a share of the labels' variance."""

    def __init__(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> None:
        patients = np.arange(len(X)) if groups is None else groups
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
        state = self._start[np.concatenate([subset, np.arange(-self._n_targets, 0)])]
        _enter_all(self._features[subset], self._penalty, self._bounds, state)
        return -float(np.sum(state[len(subset) :, 1] ** 2))

    def scores_with(self, candidates: np.ndarray) -> np.ndarray:
        """The score of the features added so far together with each candidate."""
        targets = self._current[-self._n_targets :]
        return -_errors_with(
            self._features, self._current, candidates, self._penalty, self._bounds, targets
        )

    def add(self, feature: int) -> None:
        pivot = self._current[feature].copy()
        _enter(self._features[feature], pivot, self._penalty, self._bounds, self._current)


@njit(cache=True, fastmath=True, error_model="numpy")
def _enter(
    feature: np.ndarray, pivot: np.ndarray, penalty: float, bounds: np.ndarray, state: np.ndarray
) -> None:
    """Update the residuals in ``state`` for a new feature, whose own residuals are ``pivot``."""
    n_rows = len(feature)
    scale = penalty
    for row in range(n_rows):
        scale += feature[row] * pivot[0, row]
    for column in range(len(state)):
        slope = 0.0
        for row in range(n_rows):
            slope += feature[row] * state[column, 0, row]
        slope /= scale
        for kind in range(2):
            for row in range(n_rows):
                state[column, kind, row] -= slope * pivot[kind, row]
        if len(bounds) > n_rows:  # One row a patient: the loop below, in a form that vectorises.
            for row in range(n_rows):
                room = scale - pivot[1, row] * pivot[0, row]
                state[column, 1, row] += pivot[1, row] ** 2 * state[column, 0, row] / room
            continue
        for patient in range(len(bounds) - 1):
            overlap, room = 0.0, scale
            for row in range(bounds[patient], bounds[patient + 1]):
                overlap += pivot[1, row] * state[column, 0, row]
                room -= pivot[1, row] * pivot[0, row]
            for row in range(bounds[patient], bounds[patient + 1]):
                state[column, 1, row] += pivot[1, row] * overlap / room


@njit(cache=True)
def _enter_all(features: np.ndarray, penalty: float, bounds: np.ndarray, state: np.ndarray) -> None:
    for at in range(len(features)):
        _enter(features[at], state[at], penalty, bounds, state[at + 1 :])


@njit(cache=True, fastmath=True)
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
        error = 0.0
        for target in range(len(trial)):
            for row in range(trial.shape[2]):
                error += trial[target, 1, row] ** 2
        errors[at] = error
    return errors
