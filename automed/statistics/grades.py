"""Statistics of ordered grades, which count from 0: proportional odds, and weighted kappa."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from automed.statistics.intervals import ratio

_MOST_STEPS = 50
_TOLERANCE = 1e-9
_LEAST_PROBABILITY = 1e-300


class ProportionalOdds(NamedTuple):
    """The log odds of grade k or higher are ``X @ coefficients - cuts[k - 1]``."""

    coefficients: np.ndarray
    cuts: np.ndarray
    covariance: np.ndarray  # Of the coefficients.


def proportional_odds(
    X: np.ndarray,
    grades: np.ndarray,
    ridge: float,
    weights: np.ndarray | None = None,
    offsets: np.ndarray | float = 0.0,
) -> ProportionalOdds:
    """Maximise the log likelihood, less ``ridge / 2`` times the squared coefficients.

    This is Newton's method with step halving.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
    grades : ndarray of int, shape (n_rows,)
        Every grade up to the highest must occur.
    weights, offsets : ndarray of shape (n_rows,)
        How often each row counts, and a fixed part of its score.

    References
    ----------
    McCullagh, "Regression models for ordinal data", J R Stat Soc B 42:109-142, 1980.
    """
    if weights is None:
        weights = np.ones(len(grades))
    n_columns, highest = X.shape[1], grades.max()
    # The derivatives of a row's log odds of reaching its own grade, and of passing it.
    marks = np.eye(highest + 2)[:, 1:-1]
    reach, beyond = (np.hstack([X, -marks[grades + step]]) for step in (0, 1))
    penalties = np.r_[np.full(n_columns, ridge), np.zeros(highest)]

    def at(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        upper = np.where(grades > 0, expit(reach @ values + offsets), 1)
        lower = np.where(grades < highest, expit(beyond @ values + offsets), 0)
        logs = np.log((upper - lower).clip(_LEAST_PROBABILITY))
        return weights @ logs - penalties @ values**2 / 2, upper, lower

    below = np.bincount(grades, weights).cumsum()[:-1] / weights.sum()
    values = np.r_[np.zeros(n_columns), logit(below) + np.mean(offsets)]
    best, upper, lower = at(values)
    for _ in range(_MOST_STEPS):
        own = (upper - lower).clip(_LEAST_PROBABILITY**0.5)
        rise, fall = upper * (1 - upper) / own, lower * (1 - lower) / own
        by_row = rise[:, None] * reach - fall[:, None] * beyond
        information = (by_row.T * weights) @ by_row + np.diag(penalties + _TOLERANCE)
        information -= (reach.T * (weights * rise * (1 - 2 * upper))) @ reach
        information += (beyond.T * (weights * fall * (1 - 2 * lower))) @ beyond
        gradient = weights @ by_row - penalties * values
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _TOLERANCE:
            break
        while (tried := at(values + step))[0] < best and np.abs(step).max() > _TOLERANCE:
            step /= 2
        values = values + step
        best, upper, lower = tried
    covariance = np.linalg.inv(information)[:n_columns, :n_columns]
    return ProportionalOdds(values[:n_columns], values[n_columns:], covariance)


def grade_probabilities(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each grade's probability, with shape (n_rows, n_grades), for scores of shape (n_rows, 1)."""
    return -np.diff(expit(scores - np.r_[-np.inf, cuts, np.inf]), axis=1)


def ridits(grades: np.ndarray) -> np.ndarray:
    """Each row's share of the rows with a lower grade, with half of those with its own.

    References
    ----------
    Bross, "How to use ridit analysis", Biometrics 14:18-38, 1958.

    Examples
    --------
    >>> ridits(np.array([0, 0, 1, 5])).tolist()
    [0.25, 0.25, 0.625, 0.875]
    """
    counts = np.bincount(grades)
    return (counts.cumsum() - counts / 2)[grades] / len(grades)


def weighted_kappa(grades: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cohen's kappa with quadratic weights, under each weighting of the rows.

    It is 1 minus the mean squared difference in grades, over that of unrelated pairs.

    Parameters
    ----------
    grades, predicted : ndarray of int, shape (n_rows,)
    weights : ndarray of shape (n_weightings, n_rows)

    References
    ----------
    Cohen, "Weighted kappa", Psychol Bull 70:213-220, 1968.
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    unrelated = shares @ (grades**2 + predicted**2) - 2 * (shares @ grades) * (shares @ predicted)
    return 1 - ratio(shares @ (grades - predicted) ** 2, unrelated - _TOLERANCE**2)
