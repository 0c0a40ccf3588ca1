"""How well predicted measurements agree with the observed ones.

The measures take both, with shape (n_rows,), and weights of shape (n_weightings, n_rows). They
return an array of shape (n_weightings,).
"""

import numpy as np

from automed.statistics.intervals import ratio
from automed.statistics.splits import count_patients, equal_shares

_ROUNDING = 1e-12  # A variance below this share of the mean square is none.


def r_squared(
    observed: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    sites: np.ndarray | None = None,
) -> np.ndarray:
    """1 minus the squared errors over those of the rows' own mean. It can be below 0.

    With ``sites``, both are measured from their means at each site. So a model that knows only the
    sites' means gets 0 at most, and a shift of all predictions at one site costs nothing.

    References
    ----------
    Kvålseth, "Cautionary note about R²", Am Stat 39:279-285, 1985, whose first definition it is.
    """
    errors = observed - predicted
    if sites is None:
        unexplained = weights @ errors**2
        sites = np.zeros(len(observed), dtype=int)
    else:
        unexplained = _squares_within(errors, weights, sites)
    return 1 - ratio(unexplained, _squares_within(observed, weights, sites))


def _squares_within(values: np.ndarray, weights: np.ndarray, sites: np.ndarray) -> np.ndarray:
    members = sites[:, None] == np.unique(sites)
    centred = values - members @ (values @ members / members.sum(axis=0))
    sums = (weights * centred) @ members
    squares = weights @ centred**2 - np.nansum(ratio(sums**2, weights @ members), axis=1)
    return np.where(squares > _ROUNDING**2 * (weights @ values**2), squares, 0)


def mean_of(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ values / weights.sum(axis=1)


def calibration_slope(
    observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The slope of the observed on the predicted values. Below 1, predictions are too extreme."""
    x, y = predicted - predicted.mean(), observed - observed.mean()
    mean_x, mean_y = mean_of(x, weights), mean_of(y, weights)
    variance = mean_of(x**2, weights) - mean_x**2 - _ROUNDING**2 * np.mean(predicted**2)
    return ratio(mean_of(x * y, weights) - mean_x * mean_y, variance)


def conformal_quantile(scores: np.ndarray, groups: np.ndarray, coverage: float) -> float:
    """The value that a new patient's score stays within, with this chance.

    Each patient counts once, however many rows they have. With too few patients for that chance,
    it is the largest score.

    References
    ----------
    Lei et al., "Distribution-free predictive inference for regression", JASA 113:1094-1111, 2018.
    Dunn, Wasserman and Ramdas, "Distribution-free prediction sets for two-layer hierarchical
    models", JASA 118:2491-2502, 2023.

    Examples
    --------
    >>> conformal_quantile(np.arange(1.0, 20), np.arange(19), 0.9)
    18.0
    """
    order = np.argsort(scores)
    patients_within = equal_shares(groups)[order].cumsum()
    at = int(np.searchsorted(patients_within, coverage * (count_patients(groups) + 1) - 1e-9))
    return float(scores[order[min(at, len(order) - 1)]])
