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
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import erfcx

from automed.statistics.elastic_net import penalised_path
from automed.statistics.survival import (
    IncidenceSets,
    RiskSets,
    StepFunction,
    observed_and_expected,
)

_MOST_STEPS = 50
_MOST_COLUMNS_TO_SOLVE = 250
_LOWEST_SCORE = -200.0  # Below the highest; keeps every risk set's sum above zero.

_STEEPEST, _STEP = 6.0, 0.01  # In log hazard for each deviation of a score.


class PartialLikelihood:
    """Of these labels, as a function of each row's score: its log relative hazard.

    With competing events it is Fine and Gray's, so that the score is one of the cumulative
    incidence. ``early`` weights the events as :func:`observed_and_expected` does.
    """

    def __init__(self, labels: np.ndarray, early: float = 0) -> None:
        self.event = observed_and_expected(labels, early)[0]
        self._sets = IncidenceSets(labels)
        self._events = self._sets.ending(self.event)

    def value(self, scores: np.ndarray) -> float:
        shifted = _shifted(scores)
        return self.event @ shifted - self._events @ np.log(self._sets.at_risk(np.exp(shifted)))

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Each row's expected events. Its events less these are the gradient."""
        hazards = np.exp(_shifted(scores))
        return hazards * self._sets.accumulated(self._events / self._sets.at_risk(hazards))

    def information(self, X: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Minus the second derivatives with respect to the coefficients of ``X``."""
        hazards = np.exp(_shifted(scores))
        times = np.flatnonzero(self._events)
        factors = np.sqrt(self._events[times]) / self._sets.at_risk(hazards)[times]
        means = self._sets.columns_at_risk(X * hazards[:, None], times) * factors[:, None]
        weighted = X * np.sqrt(self.expected(scores))[:, None]
        return weighted.T @ weighted - means.T @ means

    def times_information(self, scores: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function that multiplies by minus the second derivatives with respect to the scores."""
        hazards = np.exp(_shifted(scores))
        expected = self.expected(scores)
        factors = self._events / self._sets.at_risk(hazards) / self._sets.at_risk(hazards)

        def product(changes: np.ndarray) -> np.ndarray:
            shared = self._sets.accumulated(factors * self._sets.at_risk(hazards * changes))
            return expected * changes - hazards * shared

        return product

    def hazard(self, scores: np.ndarray) -> StepFunction:
        """Breslow's cumulative hazard for a score of zero."""
        rises = self._events / self._sets.at_risk(
            np.exp(scores.clip(_LOWEST_SCORE, -_LOWEST_SCORE))
        )
        return StepFunction(self._sets.times, rises.cumsum(), 0.0)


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

    def objective(values: np.ndarray) -> float:
        return likelihood.value(X @ values) - alpha / 2 * values @ values

    best = objective(coefficients)
    for _ in range(_MOST_STEPS):
        scores = X @ coefficients
        gradient = X.T @ (likelihood.event - likelihood.expected(scores)) - alpha * coefficients
        step = _newton_step(likelihood, X, scores, alpha, gradient)
        if step @ gradient < tol:
            return coefficients + step
        while (value := objective(coefficients + step)) < best and np.abs(step).max() > 1e-12:
            step /= 2
        coefficients = coefficients + step
        best = value
    return coefficients


def _newton_step(
    likelihood: PartialLikelihood,
    X: np.ndarray,
    scores: np.ndarray,
    alpha: float,
    gradient: np.ndarray,
) -> np.ndarray:
    """With many columns and a penalty, conjugate gradients need no matrix of all their pairs."""
    n_columns = X.shape[1]
    if n_columns <= _MOST_COLUMNS_TO_SOLVE or not alpha:
        ridge = (alpha + 1e-9 * len(X)) * np.eye(n_columns)  # Solvable with collinear columns, too.
        return np.linalg.solve(likelihood.information(X, scores) + ridge, gradient)
    product = likelihood.times_information(scores)
    information = LinearOperator(
        (n_columns, n_columns), lambda step: product(X @ step) @ X + alpha * step, dtype=float
    )
    return cg(information, gradient, rtol=1e-3)[0]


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
    """:func:`automed.statistics.elastic_net.penalised_path` of the partial likelihood."""
    likelihood = PartialLikelihood(labels)

    def derivatives(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = likelihood.expected(scores)
        return likelihood.event - expected, expected

    return penalised_path(X, derivatives, penalties, l1_ratio, tol)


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
