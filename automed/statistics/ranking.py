"""Which of several methods can be the best, and how stable a choice of features is."""

import numpy as np

from automed.statistics.intervals import Z

_ROUNDING_ERROR = 1e-12


def half_widths_against(draws: np.ndarray, own: int, inflation: float = 1.0) -> np.ndarray:
    """Half-widths of simultaneous 95% intervals for one method's differences from all others.

    Each is the standard error of a paired difference, times the 95th percentile of the largest
    standardised difference in the bootstrap. That is Dunnett's procedure with this method as the
    control, so an interval holds even for a rival that was picked for being the best. The methods
    whose interval against the best includes zero are then a confidence set for the truly best.

    Parameters
    ----------
    draws : ndarray of shape (n_methods, n_draws)
        Each method's metric under the same bootstrap of patients.
    own : int
        The position of the method.
    inflation : float, default=1.0
        The factor by which cross-validation raises a variance.

    Returns
    -------
    ndarray of shape (n_methods,)

    References
    ----------
    Dunnett, "A multiple comparison procedure for comparing several treatments with a control",
    JASA 50:1096-1121, 1955.
    Edwards and Hsu, "Multiple comparisons with the best treatment", JASA 78:965-971, 1983.
    """
    differences = draws - draws[own]
    differences = differences - differences.mean(axis=1, keepdims=True)
    errors = differences.std(axis=1)
    largest = (np.abs(differences) / np.maximum(errors, _ROUNDING_ERROR)[:, None]).max(axis=0)
    return max(Z, np.quantile(largest, 0.95)) * errors * np.sqrt(inflation)


def selection_stability(selected: np.ndarray) -> float | None:
    """1 if every fold selects the same features, and about 0 if they are selected at random.

    It is 1 minus the features' mean variance of being selected, over that variance for random
    subsets of the same mean size.

    Parameters
    ----------
    selected : ndarray of bool, shape (n_folds, n_features)

    Returns
    -------
    float or None
        None for one fold, or if all features or none are selected.

    References
    ----------
    Nogueira, Sechidis and Brown, "On the stability of feature selection algorithms", JMLR
    18(174):1-54, 2018.

    Examples
    --------
    >>> selection_stability(np.array([[1, 0, 0], [1, 0, 0]], dtype=bool))
    1.0
    """
    if len(selected) < 2 or selected.all() or not selected.any():
        return None
    share = selected.mean()
    return float(1 - selected.var(axis=0, ddof=1).mean() / (share * (1 - share)))
