"""The metrics of a predicted measurement, and the facts behind its two plots."""

from collections.abc import Callable
from functools import partial

import numpy as np

from automed.facts.performance import Agreement, Density
from automed.facts.signature import round_ticks
from automed.outcomes.base import HeldOut
from automed.outcomes.metric import Metric, Predictions
from automed.statistics import measurements
from automed.statistics.calibration import evened
from automed.statistics.intervals import Z, normal_interval, ratio_interval, skill_interval
from automed.statistics.splits import count_patients, equal_shares

_CELLS_ACROSS = 24
_MOST_GROUPS = 10
_PATIENTS_A_GROUP = 10
_ANY = (-np.inf, np.inf)
_POSITIVE = (0.0, np.inf)


def _errors(predictions: Predictions) -> np.ndarray:
    return predictions.predicted[:, 0] - predictions.labels


def _r_squared(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    predicted = predictions.predicted[:, 0].astype(float)
    return measurements.r_squared(predictions.labels, predicted, weights, predictions.sites)


def _rmse(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(measurements.mean_of(_errors(predictions) ** 2, weights))


def _mae(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return measurements.mean_of(np.abs(_errors(predictions)), weights)


def _bias(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return measurements.mean_of(_errors(predictions), weights)


def _slope(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return measurements.calibration_slope(predictions.labels, predictions.predicted[:, 0], weights)


def _evened_slope(predictions: Predictions, weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
    predicted = evened(predictions.predicted[:, 0], folds)
    return measurements.calibration_slope(predictions.labels, predicted, weights)


def _coverage(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """NaN for predictions that have no interval, such as a comparator's."""
    if predictions.predicted.shape[1] == 1:
        return np.full(len(weights), np.nan)
    _, low, high = predictions.predicted.T
    return measurements.mean_of((low <= predictions.labels) & (predictions.labels <= high), weights)


_error_size: Callable[..., Metric] = partial(
    Metric, higher_is_better=False, bounds=_POSITIVE, interval=ratio_interval
)
METRICS = {
    "r2": Metric(
        "R²", _r_squared, bounds=(-np.inf, 1), chance=0, interval=skill_interval, ranks_trials=True
    ),
    "rmse": _error_size("RMSE", _rmse),
    "mae": _error_size("MAE", _mae),
    "calibration_slope": Metric(
        "Calibration slope",
        _slope,
        bounds=_ANY,
        interval=normal_interval,
        on_evened_folds=_evened_slope,
    ),
    "bias": Metric("Bias", _bias, bounds=_ANY, interval=normal_interval),
    "coverage": Metric("Coverage of 90% intervals", _coverage),
}


def agreement(held_out: HeldOut) -> Agreement:
    """The observed against the predicted values, and their errors with the limits of agreement.

    References
    ----------
    Bland and Altman, "Statistical methods for assessing agreement between two methods of clinical
    measurement", Lancet 327:307-310, 1986.
    """
    observed = held_out.labels
    predicted = held_out.predictions.predicted[:, 0]
    errors = predicted - observed
    once_a_row = equal_shares(held_out.rows)
    edges = _edges(np.r_[observed, predicted])
    middles = (observed + predicted) / 2
    n_groups = int(np.clip(count_patients(held_out.groups) // _PATIENTS_A_GROUP, 1, _MOST_GROUPS))
    means = []
    for rows in np.array_split(np.argsort(predicted), n_groups):
        variance = held_out.variance_factor * observed[rows].var()
        half_width = Z * np.sqrt(variance / max(count_patients(held_out.groups[rows]) - 1, 1))
        mean = observed[rows].mean()
        means.append((predicted[rows].mean(), mean, mean - half_width, mean + half_width))
    return Agreement(
        observed=_density(predicted, observed, edges, edges, once_a_row),
        means=np.array(means),
        errors=_density(middles, errors, _edges(middles), _edges(errors), once_a_row),
        bias=errors.mean(),
        limits=(errors.mean() - Z * errors.std(), errors.mean() + Z * errors.std()),
    )


def _edges(values: np.ndarray) -> np.ndarray:
    return np.array(round_ticks(values, _CELLS_ACROSS))


def _density(
    x: np.ndarray, y: np.ndarray, x_edges: np.ndarray, y_edges: np.ndarray, weights: np.ndarray
) -> Density:
    counts = np.histogram2d(x, y, [x_edges, y_edges], weights=weights)[0]
    return Density(x_edges=x_edges, y_edges=y_edges, counts=counts)
