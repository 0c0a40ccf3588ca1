"""Plain regressions: their odds and hazard ratios, the patients that they need, the Lasso path."""

from collections.abc import Callable
from itertools import combinations
from math import ceil, exp, log
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from automed.quiet import ignoring
from automed.statistics.cox import PartialLikelihood, efron_derivatives
from automed.statistics.grades import proportional_odds
from automed.statistics.intervals import Z
from automed.statistics.survival import has_competing, rows_by_site, without_competing

_PRIOR_SD = 2.5  # Of a log ratio per SD. It matters only where the classes separate.
FLAT = 1e4  # A prior that changes no printed digit.
_MOST_ERROR = 10  # Of a log ratio. Beyond it, the likelihood has no peak.
_ERROR_RATE = 0.05
_MOST_STEPS = 100

Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_SHRINKAGE, _OPTIMISM, _MARGIN = 0.9, 0.05, 0.05


class LogRatios(NamedTuple):
    """Log odds or hazard ratios, of shape (n_terms,), and their covariance matrix."""

    values: np.ndarray
    covariance: np.ndarray

    def is_estimable(self, contrast: np.ndarray) -> bool:
        """False where the ratio would be 0 or infinite, or where other terms determine this one."""
        return bool(0 < contrast @ self.covariance @ contrast < _MOST_ERROR**2)

    @np.errstate(over="ignore")  # A column in tiny units.
    def effect(self, values: np.ndarray) -> np.ndarray:
        """Coefficients as a reader wants them: as ratios."""
        return np.exp(values)

    def interval(self, contrast: np.ndarray, candidates: int = 1) -> tuple[float, float, float]:
        """A contrast of shape (n_terms,) and its 95% limits, with Bonferroni's adjustment.

        Terms that were selected from many ``candidates`` look stronger than they are, so an
        ordinary interval would be too narrow.
        """
        value = contrast @ self.values
        error = np.sqrt(contrast @ self.covariance @ contrast)
        half_width = -ndtri(_ERROR_RATE / 2 / candidates) * error
        return value, value - half_width, value + half_width


class Differences(LogRatios):
    """The coefficients of a linear regression, which are in the outcome's own units."""

    def is_estimable(self, contrast: np.ndarray) -> bool:
        """False where other terms determine this one, so that it is far less certain than they."""
        variance = contrast @ self.covariance @ contrast
        return bool(0 < variance < FLAT * np.diag(self.covariance).min())

    def effect(self, values: np.ndarray) -> np.ndarray:
        return values


def linear_coefficients(terms: np.ndarray, values: np.ndarray, groups: np.ndarray) -> Differences:
    """Least squares on standardised terms. All rows of one patient count as one observation."""
    centred = terms - terms.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred + FLAT**-2 * np.eye(terms.shape[1]))
    coefficients = inverse @ centred.T @ values
    errors = values - values.mean() - centred @ coefficients
    variance = errors @ errors / max(len(values) - terms.shape[1] - 1, 1)
    return Differences(coefficients, _design_effect(groups) * variance * inverse)


def grade_ratios(
    terms: np.ndarray, grades: np.ndarray, groups: np.ndarray, prior_sd: float = _PRIOR_SD
) -> LogRatios:
    """As :func:`logistic_ratios`, the log odds ratios of a higher grade, common to all cuts."""
    repeats = _design_effect(groups)
    present = np.unique(grades, return_inverse=True)[1]
    fitted = proportional_odds(terms, present, repeats * prior_sd**-2)
    return LogRatios(fitted.coefficients, repeats * fitted.covariance)


def logistic_ratios(
    terms: np.ndarray, is_case: np.ndarray, groups: np.ndarray, prior_sd: float = _PRIOR_SD
) -> LogRatios:
    """Log odds ratios of a logistic regression, with a weak normal prior on each.

    Parameters
    ----------
    terms : ndarray of shape (n_rows, n_terms)
        Standardised terms.
    is_case, groups : ndarray of shape (n_rows,)
        All rows of one patient count as one observation.
    prior_sd : float
        With ``FLAT``, it is the ordinary regression.

    References
    ----------
    Gelman et al., "A weakly informative default prior distribution for logistic and other
    regression models", Ann Appl Stat 2:1360-1383, 2008, whose scale the prior has.
    """
    design = np.column_stack([terms, np.ones(len(terms))])

    def derivatives(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risks = expit(design @ coefficients)
        return design.T @ (is_case - risks), (design.T * (risks * (1 - risks))) @ design

    precisions = np.r_[np.full(terms.shape[1], prior_sd**-2), FLAT**-2]
    values, covariance = _fitted(derivatives, precisions, groups)
    return LogRatios(values[:-1], covariance[:-1, :-1])


def cox_ratios(
    terms: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    prior_sd: float = _PRIOR_SD,
    sites: np.ndarray | None = None,
) -> LogRatios:
    """As :func:`logistic_ratios`, the log hazard ratios of a Cox model with Efron's ties.

    With ``sites``, each has a baseline hazard of its own. With competing events they are Fine and
    Gray's ratios, with Breslow's ties.
    """
    strata = rows_by_site(len(labels), sites)
    of_stratum = efron_derivatives
    if has_competing(labels):
        of_stratum = _breslow_derivatives

    def derivatives(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = terms @ coefficients
        parts = [of_stratum(terms[rows], labels[rows], scores[rows]) for rows in strata]
        gradients, informations = zip(*parts, strict=True)
        return np.sum(gradients, axis=0), np.sum(informations, axis=0)

    return _fitted(derivatives, np.full(terms.shape[1], prior_sd**-2), groups)


def _breslow_derivatives(
    X: np.ndarray, labels: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    likelihood = PartialLikelihood(labels)
    return X.T @ (likelihood.event - likelihood.expected(scores)), likelihood.information(X, scores)


def group_hazard_ratio(
    labels: np.ndarray, in_group: np.ndarray, inflation: float, sites: np.ndarray | None = None
) -> tuple[float, float, float] | None:
    """The cause-specific hazard ratio of one group to the other rows, and Wald's 95% limits.

    ``inflation`` multiplies the variance. It is ``None`` where the ratio would be 0 or infinite.
    """
    terms = in_group[:, None].astype(float)
    fitted = cox_ratios(terms, without_competing(labels), np.arange(len(labels)), FLAT, sites)
    if not fitted.is_estimable(np.ones(1)):
        return None
    widened = LogRatios(fitted.values, inflation * fitted.covariance)
    value, low, high = np.exp(widened.interval(np.ones(1)))
    return value, low, high


def _design_effect(groups: np.ndarray) -> float:
    """By how much a variance grows if a patient's rows are copies."""
    sizes = np.unique(groups, return_counts=True)[1]
    return sizes @ sizes / sizes.sum()


def _fitted(derivatives: Derivatives, precisions: np.ndarray, groups: np.ndarray) -> LogRatios:
    """Newton's method, with no step longer than 1. A patient's rows count as one observation."""
    repeats = _design_effect(groups)
    values = np.zeros(len(precisions))
    for _ in range(_MOST_STEPS):
        gradient, information = (each / repeats for each in derivatives(values))
        covariance = np.linalg.inv(information + np.diag(precisions))
        step = covariance @ (gradient - precisions * values)
        values = values + step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return LogRatios(values, covariance)


def sample_size_for_classes(parameters: int, shares: np.ndarray, nagelkerke: float) -> int:
    """The fewest patients for developing a logistic model with so many parameters.

    A model of that size shrinks its coefficients by at most 10%, overstates Nagelkerke's R² by at
    most 0.05, and estimates the overall risk to within 0.05.

    Parameters
    ----------
    shares : ndarray of shape (n_classes,)
        Each class's share of the patients. Every pair of classes must have enough of them.
    nagelkerke : float
        The R² that the model is expected to reach.

    References
    ----------
    Riley et al., "Calculating the sample size required for developing a clinical prediction model",
    BMJ 368:m441, 2020.

    Examples
    --------
    >>> sample_size_for_classes(24, np.array([0.826, 0.174]), nagelkerke=0.15)
    2266
    """
    sizes = [(Z / _MARGIN) ** 2 * share * (1 - share) for share in shares]
    for pair in map(np.array, combinations(shares, 2)):
        within = pair / pair.sum()
        sizes.append(
            _size_against_overfitting(parameters, within @ np.log(within), nagelkerke) / pair.sum()
        )
    return ceil(max(sizes))


def sample_size_for_survival(parameters: int, event_share: float, nagelkerke: float) -> int:
    """As :func:`sample_size_for_classes`, for a Cox model, with events at a constant rate.

    As in R's pmsampsize, the two limits on overfitting decide the size.
    """
    null = event_share * (log(event_share) - 1)
    return ceil(_size_against_overfitting(parameters, null, nagelkerke))


def _size_against_overfitting(
    parameters: int, null_log_likelihood: float, nagelkerke: float
) -> float:
    """The larger of the two sizes that limit overfitting. The likelihood is of one patient."""
    cox_snell = nagelkerke * (1 - exp(2 * null_log_likelihood))
    shrinkage = max(_SHRINKAGE, nagelkerke / (nagelkerke + _OPTIMISM))
    return parameters / ((shrinkage - 1) * log(1 - cox_snell / shrinkage))


def lasso_path_start(
    terms: np.ndarray, target: np.ndarray, steps: int
) -> tuple[np.ndarray, list[int], np.ndarray]:
    """The first ``steps`` of the least-squares Lasso path, on a logarithmic grid of penalties.

    Parameters
    ----------
    terms : ndarray of shape (n_rows, n_terms)
    target : ndarray of shape (n_rows,)
        Both standardised.

    Returns
    -------
    penalties : ndarray of shape (n_points,)
    entering : list of int
        The terms that get a coefficient, in their order of entry. It may be empty.
    coefficients : ndarray of shape (len(entering), n_points)

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani, "Least angle regression", Ann Stat 32:407-499, 2004.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lars_path

    with ignoring(ConvergenceWarning):  # From near-duplicate columns.
        knots, _, path = lars_path(terms, target, method="lasso", max_iter=steps)
    used = np.flatnonzero(path.any(axis=1)).tolist()
    if not used:
        return np.empty(0), [], np.empty((0, 0))
    # The path is straight between its knots in the penalty, but not in its logarithm.
    penalties = np.geomspace(max(knots[-1], knots[0] / 1000), knots[0], 120)
    entering = sorted(used, key=lambda term: (path[term] != 0).argmax())
    coefficients = [np.interp(penalties, knots[::-1], path[term, ::-1]) for term in entering]
    return penalties, entering, np.array(coefficients)
