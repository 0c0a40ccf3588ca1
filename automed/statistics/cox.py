"""Cox's and Fine and Gray's partial likelihoods, and their ridge and elastic-net fits.

``labels`` are as in :mod:`automed.statistics.survival`. ``X`` has shape (n_rows, n_columns), and
``scores`` (n_rows,). In learning, tied events are treated by Breslow's method: each has the whole
risk set in its denominator. Reported ratios use Efron's. Time and memory are linear in the rows.

References
----------
Cox, "Regression models and life-tables", J R Stat Soc B 34:187-220, 1972.
Breslow, "Covariance analysis of censored survival data", Biometrics 30:89-99, 1974.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numba import njit
from scipy.linalg import cho_factor, cho_solve
from scipy.special import erfcx

from automed.statistics.survival import (
    RiskSets,
    StepFunction,
    observed_and_expected,
    still_followed,
)

_MOST_STEPS = 50
_LOWEST_SCORE = -200.0  # Below the highest; keeps every risk set's sum above zero.

_STEEPEST, _STEP = 6.0, 0.01  # In log hazard for each deviation of a score.


class PartialLikelihood:
    """Of these labels, as a function of each row's score: its log relative hazard.

    ``early`` weights the events as :func:`observed_and_expected` does.
    """

    def __init__(self, labels: np.ndarray, early: float = 0) -> None:
        self.event = observed_and_expected(labels, early)[0]
        self._sets = RiskSets.of(labels)
        self._events = self._sets.ending(self.event)
        self._latest_first = np.argsort(-labels["time"], kind="stable")
        self._last_at_risk = self._sets.at_risk()[self._events > 0] - 1

    def value(self, scores: np.ndarray) -> float:
        shifted = _shifted(scores)
        return self.event @ shifted - self._events @ np.log(self._sets.at_risk(np.exp(shifted)))

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Each row's expected events. Its events less these are the gradient."""
        hazards = np.exp(_shifted(scores))
        return hazards * (self._events / self._sets.at_risk(hazards)).cumsum()[self._sets.position]

    def information(self, X: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Minus the second derivatives with respect to the coefficients of ``X``."""
        hazards = np.exp(_shifted(scores))[self._latest_first]
        sums = (X[self._latest_first] * hazards[:, None]).cumsum(axis=0)[self._last_at_risk]
        counts = self._events[self._events > 0]
        means = sums * (np.sqrt(counts) / hazards.cumsum()[self._last_at_risk])[:, None]
        weighted = X * np.sqrt(self.expected(scores))[:, None]
        return weighted.T @ weighted - means.T @ means


def _shifted(scores: np.ndarray) -> np.ndarray:
    return np.maximum(scores - scores.max(), _LOWEST_SCORE)


def efron_derivatives(
    X: np.ndarray, labels: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the information of the partial likelihood, with Efron's ties.

    Of ``d`` tied events, the ``k``-th has ``k / d`` of each one's hazard taken from its risk set.

    Returns
    -------
    gradient : ndarray of shape (n_columns,)
    information : ndarray of shape (n_columns, n_columns)

    References
    ----------
    Efron, "The efficiency of Cox's likelihood function for censored data", JASA 72:557-565, 1977.
    """
    sets = RiskSets.of(labels)
    event = labels["event"]
    hazards = np.exp(_shifted(scores))
    times = np.sort(sets.position[event])
    gone = (np.arange(len(times)) - np.searchsorted(times, times)) / sets.ending(event)[times]

    def in_risk_set(values: np.ndarray) -> np.ndarray:
        return sets.at_risk(values)[times] - gone * sets.ending(values * event)[times]

    totals = in_risk_set(hazards)
    means = np.column_stack([in_risk_set(hazards * column) / totals for column in X.T])
    whole, lost = (np.bincount(times, each / totals, len(sets.times)) for each in (1, gone))
    expected = hazards * (whole.cumsum()[sets.position] - event * lost[sets.position])
    return X.T @ (event - expected), (X.T * expected) @ X - means.T @ means


def ridge_cox(
    X: np.ndarray, labels: np.ndarray, alpha: float, tol: float = 1e-10, early: float = 0
) -> np.ndarray:
    """The coefficients that maximise the log likelihood less ``alpha / 2`` times their squares.

    This is Newton's method with step halving. It stops when a step would gain less than ``tol``.

    Returns
    -------
    ndarray of shape (n_columns,)

    References
    ----------
    Verweij and van Houwelingen, "Penalized likelihood in Cox regression", Stat Med 13:2427-2436,
    1994.
    """
    if X.shape[1] > len(X):
        return X.T @ kernel_cox(X @ X.T, labels, alpha, tol, early)
    likelihood = PartialLikelihood(labels, early)
    coefficients = np.zeros(X.shape[1])
    ridge = (alpha + 1e-9 * len(X)) * np.eye(X.shape[1])  # Solvable with collinear columns, too.

    def objective(values: np.ndarray) -> float:
        return likelihood.value(X @ values) - alpha / 2 * values @ values

    best = objective(coefficients)
    for _ in range(_MOST_STEPS):
        scores = X @ coefficients
        gradient = X.T @ (likelihood.event - likelihood.expected(scores)) - alpha * coefficients
        step = np.linalg.solve(likelihood.information(X, scores) + ridge, gradient)
        if step @ gradient < tol:
            return coefficients + step
        while (value := objective(coefficients + step)) < best and np.abs(step).max() > 1e-12:
            step /= 2
        coefficients = coefficients + step
        best = value
    return coefficients


def kernel_cox(
    gram: np.ndarray, labels: np.ndarray, alpha: float, tol: float, early: float
) -> np.ndarray:
    """The weight of each training row in the ridge Cox model of this kernel."""
    jitter = 1e-8 * (np.trace(gram) / len(gram) or 1)
    root = np.tril(cho_factor(gram + jitter * np.eye(len(gram)), lower=True)[0])
    return cho_solve((root, True), root @ ridge_cox(root, labels, alpha, tol, early))


def highest_penalty(X: np.ndarray, labels: np.ndarray) -> float:
    """The least Lasso penalty, for each row, at which every coefficient is zero."""
    likelihood = PartialLikelihood(labels)
    return np.abs((likelihood.event - likelihood.expected(np.zeros(len(X)))) @ X).max() / len(X)


def elastic_net_path(
    X: np.ndarray, labels: np.ndarray, penalties: np.ndarray, l1_ratio: float, tol: float = 1e-3
) -> Iterator[np.ndarray]:
    """The coefficients at each of the falling penalties, on the scale of glmnet.

    This is reweighted least squares by coordinate descent. Only the columns whose gradient exceeds
    the penalty, or that have a coefficient, are visited.

    Yields
    ------
    ndarray of shape (n_columns,)

    References
    ----------
    Simon, Friedman, Hastie and Tibshirani, "Regularization paths for Cox's proportional hazards
    model via coordinate descent", J Stat Softw 39(5), 2011.
    """
    likelihood = PartialLikelihood(labels)
    coefficients = np.zeros(X.shape[1])
    columns = np.ascontiguousarray((X - X.mean(axis=0)).T)
    scores = np.zeros(len(X))
    for penalty in np.asarray(penalties) * len(X):
        lasso = penalty * l1_ratio
        ridge = penalty * (1 - l1_ratio)
        for _ in range(_MOST_STEPS):
            expected = likelihood.expected(scores)
            errors = likelihood.event - expected
            active = np.flatnonzero((np.abs(columns @ errors) > lasso) | (coefficients != 0))
            _descend(columns, active, coefficients, errors, expected, lasso, ridge, tol)
            previous = scores
            scores = coefficients[active] @ columns[active]
            if np.std(scores - previous) <= tol:
                break
        yield coefficients.copy()


@njit(cache=True, fastmath=True)
def _descend(
    columns: np.ndarray,
    active: np.ndarray,
    coefficients: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    lasso: float,
    ridge: float,
    tol: float,
) -> None:
    total = weights.sum()
    for _ in range(20):
        largest = 0.0
        for at in active:
            gradient, curvature = 0.0, 1e-12
            for row in range(len(errors)):
                gradient += columns[at, row] * errors[row]
                curvature += columns[at, row] ** 2 * weights[row]
            pull = gradient + curvature * coefficients[at]
            value = np.sign(pull) * max(abs(pull) - lasso, 0.0) / (curvature + ridge)
            change = value - coefficients[at]
            coefficients[at] = value
            if change != 0:
                largest = max(largest, curvature * change**2)
                for row in range(len(errors)):
                    errors[row] -= change * columns[at, row] * weights[row]
        if largest <= tol**2 * total:
            return


def positive_slope(likelihood: Callable[[float], float]) -> float:
    """The posterior mean of the slope, with a flat prior above 0 so that no ranking is reversed.

    With a clear signal that is its maximum. With a weak one the maximum is often at 0, which
    would give everyone the same risk.
    """
    from scipy.optimize import minimize_scalar  # Slow to import, and needed only in a worker.

    best = minimize_scalar(lambda slope: -likelihood(slope), bounds=(-_STEEPEST, _STEEPEST)).x
    below, at, above = (likelihood(best + step) for step in (-_STEP, 0, _STEP))
    error = _STEP / np.sqrt(max(2 * at - below - above, _STEP**2))
    mean = best + error * np.sqrt(2 / np.pi) / erfcx(-best / error / np.sqrt(2))
    return float(np.clip(mean, 1e-3, _STEEPEST))


class Subdistribution:
    """Risk sets that keep a row after its competing event, as long as it would have been followed.

    Without competing events they are Cox's.

    References
    ----------
    Fine and Gray, "A proportional hazards model for the subdistribution of a competing risk", JASA
    94:496-509, 1999.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self._event = labels["event"]
        self._sets = RiskSets.of(labels)
        self._followed = still_followed(labels).before(self._sets.times)
        self._kept = labels["competing"] / self._followed[self._sets.position]
        self._events = self._sets.ending(self._event)

    def likelihood(self, scores: np.ndarray) -> float:
        return self._event @ scores - self._events @ np.log(self._at_risk(scores))

    def hazard(self, scores: np.ndarray) -> StepFunction:
        """Breslow's cumulative hazard for a score of zero."""
        return StepFunction(self._sets.times, (self._events / self._at_risk(scores)).cumsum(), 0.0)

    def _at_risk(self, scores: np.ndarray) -> np.ndarray:
        hazards = np.exp(scores.clip(-200, 200))
        gone = np.r_[0, self._sets.ending(hazards * self._kept).cumsum()[:-1]]
        return self._sets.at_risk(hazards) + gone * self._followed
