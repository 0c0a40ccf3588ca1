"""95% intervals from a value and its bootstrap variance, and the bootstrap itself.

The functions that end in ``_interval`` share one signature, so that a metric can name any of them.
``patients`` is the number of independent patients behind the value. ``inflation`` is the factor by
which cross-validation raises the variance.
"""

from collections.abc import Iterable

import numpy as np

Z = 1.959964  # The 97.5th percentile of the standard normal distribution.


def patient_weights(groups: np.ndarray, draws: int, seed: int = 0) -> np.ndarray:
    """Weights of a Bayesian bootstrap of patients.

    Each patient gets an exponential weight, which all their rows share. Unlike resampling, this
    never loses a class.

    Parameters
    ----------
    groups : ndarray of shape (n_rows,)
        Each row's patient.

    Returns
    -------
    ndarray of shape (draws, n_rows)

    References
    ----------
    Rubin, "The Bayesian bootstrap", Ann Stat 9:130-134, 1981.
    """
    patients, patient_of_row = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).exponential(size=(draws, len(patients)))[:, patient_of_row]


def wilson_ends(share: float, count: float) -> tuple[float, float]:
    """The score interval of a proportion: all p with ``|share - p| <= Z sqrt(p (1 - p) / count)``.

    ``count`` need not be whole. The interval always holds ``share``, also after rounding.

    References
    ----------
    Wilson, "Probable inference, the law of succession, and statistical inference", JASA
    22:209-212, 1927.

    Examples
    --------
    >>> np.round(wilson_ends(110 / 113, 113), 3).tolist()
    [0.925, 0.991]
    """
    shrinkage = 1 + Z**2 / count
    centre = (share + Z**2 / (2 * count)) / shrinkage
    half_width = Z * np.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / shrinkage
    return min(share, centre - half_width), max(share, centre + half_width)


def proportion_interval(
    value: float, variance: float, patients: float, inflation: float
) -> tuple[float, float]:
    """Wilson's interval at the effective sample size, which is at most ``patients``.

    References
    ----------
    Dean and Pagano, "Evaluating confidence interval methods for binomial proportions in clustered
    surveys", J Surv Stat Methodol 3:484-503, 2015.
    """
    count = min(patients, _effective_count(value, variance, patients))
    return wilson_ends(value, count / inflation)


def error_interval(
    value: float, variance: float, patients: float, inflation: float
) -> tuple[float, float]:
    """As :func:`proportion_interval` without its cap, for a mean from 0 to 1.

    A mean squared error, or a concordance of many grades, varies less than a proportion.
    """
    return wilson_ends(value, _effective_count(value, variance, patients) / inflation)


def normal_interval(
    value: float, variance: float, patients: float, inflation: float
) -> tuple[float, float]:
    """Wald's interval: the value plus and minus ``Z`` standard errors."""
    half_width = Z * np.sqrt(variance * inflation)
    return value - half_width, value + half_width


def ratio_interval(
    value: float, variance: float, patients: float, inflation: float
) -> tuple[float, float]:
    """Wald's interval on the log scale, by the delta method, for a positive ratio."""
    value = max(value, 1e-12)
    low, high = normal_interval(np.log(value), variance / value**2, patients, inflation)
    return np.exp(low), np.exp(high)


def skill_interval(
    value: float, variance: float, patients: float, inflation: float
) -> tuple[float, float]:
    """For 1 minus a positive ratio, such as the scaled Brier score."""
    low, high = ratio_interval(1 - value, variance, patients, inflation)
    return 1 - high, 1 - low


def _effective_count(value: float, variance: float, patients: float) -> float:
    """The sample size at which a proportion has this variance."""
    # The added terms allow for one more error than was seen, which matters only near 0 or 1.
    return (value * (1 - value) + 1 / patients) / (variance + 1 / patients**2)


def count_of_mean(counts: Iterable[float]) -> float:
    """The effective sample size of an unweighted mean of proportions with these sample sizes."""
    inverses = [1 / count for count in counts if count]
    return len(inverses) ** 2 / sum(inverses)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """``top / bottom``, and NaN where the bottom is not above zero."""
    return top / np.where(bottom > 0, bottom, np.nan)


def mean_defined(values: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """The mean over the first axis of the values that are not NaN, without a warning if none is."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))
