"""From held-out predictions to estimates and paired differences, with 95% intervals.

The intervals count patients, allow for cross-validation, and never shrink to a point.
docs/methods/validation.md gives the formula.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from automed.facts.estimates import (
    FEWEST_TO_COMPARE,
    MOST_INFLATION,
    CalibrationCheck,
    Difference,
    Estimate,
    Interval,
)
from automed.outcomes.base import HeldOut
from automed.outcomes.metric import CALIBRATION_MEASURES, CalibrationMeasure, Metric
from automed.statistics.calibration import Events, mean_risk, observed_share
from automed.statistics.intervals import Z, normal_interval, patient_weights, wilson_ends
from automed.statistics.splits import count_patients

_MOST_WEIGHTS = 4_000_000  # In all draws of a bootstrap together.
_ROUNDING_VARIANCE = 1e-24  # What rounding errors alone can give.
_FEWEST_DRAWS = 200
_MOST_DRAWS = 1000


def wilson(value: float, count: float) -> Interval:
    """The score interval of a proportion.

    >>> print(wilson(110 / 113, 113))
    0.973 (0.925-0.991)
    """
    low, high = wilson_ends(value, count)
    return Interval(value=value, low=max(0, low), high=min(1, high))


def bootstrap_weights(*held_out: HeldOut) -> np.ndarray:
    """For the rows of each in turn. A patient has the same weight in all."""
    groups = np.concatenate([each.groups for each in held_out])
    draws = np.clip(_MOST_WEIGHTS // len(groups), _FEWEST_DRAWS, _MOST_DRAWS)
    return patient_weights(groups, int(draws))


def estimate(
    held_out: HeldOut, shares: np.ndarray | None = None, names: list[str] | None = None
) -> Estimate:
    """Each metric with its 95% interval.

    Parameters
    ----------
    held_out : HeldOut
    shares : ndarray of shape (n_rows,), default=None
        A weight for each row.
    names : list of str, default=None
        The metrics, if not all of the outcome's.
    """
    if shares is None:
        shares = np.ones(len(held_out.rows))
    weights = bootstrap_weights(held_out) * shares
    metrics = held_out.outcome.metrics
    intervals = {name: _interval(held_out, name, shares, weights) for name in names or metrics}
    if held_out.final_classes is None:
        return intervals
    # Thresholds vary much between training sets, and the final model has only one of them.
    as_final = replace(held_out.predictions, predicted_classes=held_out.final_classes)
    final = replace(held_out, predictions=as_final)
    for name, interval in intervals.items():
        if interval and metrics[name].needs_threshold:
            other = _interval(final, name, shares, weights) or interval
            interval.low = min(interval.low, other.low)
            interval.high = max(interval.high, other.high)
    return intervals


def _interval(
    held_out: HeldOut, name: str, shares: np.ndarray, weights: np.ndarray
) -> Interval | None:
    value = held_out.measure(name, shares[None])[0]
    if np.isnan(value):
        return None
    interval = interval_around(held_out, name, value, held_out.measure(name, weights).var())
    if interval and (measure := held_out.outcome.metrics[name].on_evened_folds):
        _cover_evened(interval, partial(measure, held_out.predictions), held_out, shares, weights)
    return interval


def _cover_evened(
    interval: Interval,
    measure: Callable[..., np.ndarray],
    held_out: HeldOut,
    shares: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Widen a slope's interval to hold that of the evened folds."""
    if held_out.n_folds == 1:
        return
    value, draws = (measure(each, folds=held_out.folds) for each in (shares[None], weights))
    low, high = normal_interval(value[0], draws.var(), np.inf, held_out.variance_factor)
    interval.low = float(np.fmin(interval.low, low))
    interval.high = float(np.fmax(interval.high, high))


def interval_around(held_out: HeldOut, name: str, value: float, variance: float) -> Interval | None:
    """The 95% interval of a metric's value on these rows, given its bootstrap variance."""
    if np.isnan(value):
        return None
    metric = held_out.outcome.metrics[name]
    value = float(np.clip(value, *metric.bounds))
    patients = _patients_behind(held_out, metric, value)
    ends = metric.interval(value, variance, patients, held_out.variance_factor)
    low, high = np.clip(ends, *metric.bounds)
    return Interval(value=value, low=low, high=high)


def _patients_behind(held_out: HeldOut, metric: Metric, value: float) -> float:
    if metric.patients is None:
        return count_patients(held_out.groups)
    predictions = held_out.predictions
    if held_out.is_within_sites:
        predictions = replace(predictions, sites=held_out.ranked_sets)
    return metric.patients(predictions, held_out.groups, value)


def calibration_checks(held_out: HeldOut) -> dict[str, CalibrationCheck]:
    """A check for each of the outcome's events that has both cases and controls, by name."""
    equal = np.ones((1, len(held_out.rows)))
    weights = bootstrap_weights(held_out)

    def interval(measure: CalibrationMeasure, events: Events) -> Interval | None:
        value = measure.of(events, equal)[0]
        if np.isnan(value):
            return None
        variance = measure.of(events, weights).var()
        low, high = measure.interval(value, variance, np.inf, held_out.variance_factor)
        found = Interval(value=value, low=low, high=high)
        if measure.on_evened_folds:
            _cover_evened(
                found, partial(measure.on_evened_folds, events), held_out, equal[0], weights
            )
        return found

    return {
        name: CalibrationCheck(
            mean_risk=mean_risk(events, equal)[0],
            observed=observed_share(events, equal)[0],
            estimate={key: interval(each, events) for key, each in CALIBRATION_MEASURES.items()},
        )
        for name, events in held_out.outcome.events(held_out.predictions).items()
        if events.are_mixed
    }


def shared_rows(first: HeldOut, second: HeldOut) -> tuple[HeldOut, HeldOut]:
    """Both models' predictions for only the rows that both scored."""
    if first.is_within_sites != second.is_within_sites:  # Only one search was told the sites.
        first = first.across_sites()
        second = second.across_sites()
    return (
        first.take(np.isin(first.rows, second.rows)),
        second.take(np.isin(second.rows, first.rows)),
    )


def count_comparable(held_out: HeldOut) -> int:
    if not len(held_out.rows):
        return 0
    return held_out.outcome.count_comparable(held_out.labels, held_out.groups)


def difference(
    first: HeldOut,
    second: HeldOut,
    metric: str | None = None,
    external: bool = False,
    inflation: float = MOST_INFLATION,
) -> Difference | None:
    """The paired difference on the rows that both scored, or ``None`` if they are too few.

    Both get the same bootstrap of patients, and the interval and the p-value are Wald's.

    Parameters
    ----------
    first, second : HeldOut
    metric : str, default=None
        If not the outcome's headline.
    external : bool, default=False
        Whether both are fixed models on a test set, where :func:`by_delong` may hold.
    inflation : float
        Multiplies the variance if both were cross-validated. If only one was, only its own part
        of the variance is raised, by its own factor.
    """
    first, second = shared_rows(first, second)
    name = metric or first.outcome.headline
    measured = first.outcome.metrics[name]
    if count_comparable(first) < FEWEST_TO_COMPARE:
        return None
    value = float(first.measure(name)[0] - second.measure(name)[0])
    if np.isnan(value):
        return None
    if external and measured.influence and by_delong(first, name):
        ours = measured.influence(first.predictions, first.groups)
        theirs = measured.influence(second.predictions, second.groups)
        variance = float(np.sum((ours - theirs) ** 2))
    else:
        variance = _bootstrap_variance(first, second, name, inflation)
    if variance < _ROUNDING_VARIANCE:  # They never disagree, but on one more patient they might.
        variance = float(measured.one_patients_effect(count_patients(first.groups))) ** 2
    return wald_difference(value, variance, measured)


def _bootstrap_variance(first: HeldOut, second: HeldOut, name: str, inflation: float) -> float:
    our_weights, their_weights = np.split(bootstrap_weights(first, second), [len(first.rows)], 1)
    draws = first.measure(name, our_weights), second.measure(name, their_weights)
    variance = np.var(draws[0] - draws[1])
    factors = np.array([first.variance_factor, second.variance_factor])
    if factors.min() > 1:  # The difference of two stable models may still be all training noise.
        return float(variance * inflation)
    return float(variance + (factors - 1) @ np.var(draws, axis=1))


def wald_difference(value: float, variance: float, metric: Metric) -> Difference:
    """A difference with Wald's interval, within what the metric allows, and its p-value."""
    error = np.sqrt(variance) or np.finfo(float).eps
    return Difference(
        value=value,
        low=max(value - Z * error, -metric.span),
        high=min(value + Z * error, metric.span),
        p=2 * ndtr(-abs(value) / error),
    )


def by_delong(tested: HeldOut, metric: str | None = None) -> bool:
    """Whether fixed models are compared by their patients' influence, as in DeLong's test."""
    measured = tested.outcome.metrics[metric or tested.outcome.headline]
    return measured.influence is not None and not tested.is_within_sites
