"""The elastic net, by coordinate descent, for least squares and for any likelihood like it."""

from collections.abc import Callable, Iterator

import numpy as np

from automed.compiled import compiled

_MOST_STEPS = 50

# From each row's score to the log likelihood's first derivative there, and minus its second.
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def penalised_path(
    X: np.ndarray,
    derivatives: Derivatives,
    penalties: np.ndarray,
    l1_ratio: float,
    tol: float = 1e-3,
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
    coefficients = np.zeros(X.shape[1])
    columns = np.ascontiguousarray((X - X.mean(axis=0)).T)
    scores = np.zeros(len(X))
    for penalty in np.asarray(penalties) * len(X):
        lasso = penalty * l1_ratio
        ridge = penalty * (1 - l1_ratio)
        for _ in range(_MOST_STEPS):
            errors, weights = derivatives(scores)
            active = np.flatnonzero((np.abs(columns @ errors) > lasso) | (coefficients != 0))
            _descend(columns, active, coefficients, errors, weights, lasso, ridge, tol)
            previous = scores
            scores = coefficients[active] @ columns[active]
            if np.std(scores - previous) <= tol:
                break
        yield coefficients.copy()


def falling_shares(last: float) -> np.ndarray:
    """Shares of the highest penalty, down to ``last``, in steps that a warm start can take."""
    return np.geomspace(1, last, 2 + round(-2 * np.log(last)))[1:]


@compiled(fastmath=True)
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
