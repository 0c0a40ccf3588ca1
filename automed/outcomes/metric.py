"""Predictions, and the metrics that measure them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from automed.facts.estimates import Interval
from automed.statistics.calibration import (
    Events,
    calibration_intercept,
    calibration_slope,
    evened_slope,
    observed_to_expected,
    scaled_brier,
)
from automed.statistics.intervals import (
    normal_interval,
    proportion_interval,
    ratio_interval,
    skill_interval,
)

IntervalMethod = Callable[[float, float, float, float], tuple[float, float]]


@dataclass(frozen=True)
class Predictions:
    """Each row's true label, its predicted values, and its predicted class.

    The outcome says what the columns of ``predicted`` are: probabilities, or a log hazard and
    risks. With ``sites``, a metric that ranks compares only rows that have the same site.
    """

    labels: np.ndarray
    predicted: np.ndarray
    predicted_classes: np.ndarray
    sites: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        sites = self.sites
        if sites is not None:
            sites = sites[rows]
        taken = self.labels[rows], self.predicted[rows], self.predicted_classes[rows]
        return type(self)(*taken, sites)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        sites = None
        if parts[0].sites is not None:
            sites = np.concatenate([part.sites for part in parts])
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate([part.predicted_classes for part in parts]),
            sites,
        )


class Pooling(Enum):
    """How the folds' predictions give one value."""

    ROWS = auto()  # All rows at once.
    FOLDS = auto()  # The mean over folds, since ranking all rows would mix several models' scales.
    SITES = auto()  # As FOLDS, but where sites are known only rows of one site are compared.


@dataclass(frozen=True)
class Metric:
    """One way to measure predictions, with all that is needed to rank by it and to test it.

    Attributes
    ----------
    measure
        Takes predictions and weights of shape (n_weightings, n_rows), and returns one value per
        weighting. So one call serves a plain score and a whole bootstrap.
    bounds
        The least and the greatest possible value, which may be infinite.
    chance
        The value of a model that knows nothing, if it is the same for all data.
    interval
        One of the methods of :mod:`automed.statistics.intervals`.
    patients
        Takes predictions, each row's patient and the value. Gives the number of independent
        patients that the value rests on. Without it, all patients count.
    influence
        Takes predictions and each row's patient. Gives each patient's share of the error, by which
        two fixed models are compared without a bootstrap.
    on_evened_folds
        For a slope: takes what ``measure`` does, and each row's fold. The interval also covers this
        value's, which does not depend on how the folds' models differ in level and spread.
    needs_risks
        Whether it has a meaning only for calibrated risks, and not for a reader's score.
    needs_threshold
        Whether it measures the predicted classes, which depend on the threshold.
    """

    title: str
    measure: Callable[[Predictions, np.ndarray], np.ndarray]
    higher_is_better: bool = True
    bounds: tuple[float, float] = (0.0, 1.0)
    chance: float | None = None
    pooling: Pooling = Pooling.ROWS
    interval: IntervalMethod = proportion_interval
    patients: Callable[[Predictions, np.ndarray, float], float] | None = None
    influence: Callable[[Predictions, np.ndarray], np.ndarray] | None = None
    on_evened_folds: Callable[..., np.ndarray] | None = None
    ranks_trials: bool = False
    needs_risks: bool = False
    needs_threshold: bool = False

    @property
    def sign(self) -> int:
        """1 or -1. It converts between a value and a score, of which higher is better."""
        if self.higher_is_better:
            return 1
        return -1

    @property
    def span(self) -> float:
        """The largest possible difference between two values."""
        return self.bounds[1] - self.bounds[0]

    def one_patients_effect(self, patients: np.ndarray | int) -> np.ndarray | float:
        """How far one more patient could move the value; 0 for a metric without bounds."""
        if np.isinf(self.span):
            return 0.0 * patients
        return self.span / patients

    def beats_chance(self, figure: Interval | None) -> bool:
        """Whether the whole interval is better than chance. Without a chance level, any is."""
        if figure is None:
            return False
        if self.chance is None:
            return True
        return all(self.sign * (end - self.chance) > 0 for end in (figure.low, figure.high))

    def is_below_chance(self, figure: Interval) -> bool:
        """Whether the whole interval is worse than chance."""
        if self.chance is None:
            return False
        return all(self.sign * (end - self.chance) < 0 for end in (figure.low, figure.high))

    def __call__(self, predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
        if weights is None:
            weights = np.ones((1, len(predictions.labels)))
        return self.measure(predictions, weights)

    def score(self, predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
        return self.sign * self(predictions, weights)


class CalibrationMeasure(NamedTuple):
    """A measure of any event's risks. ``short_title`` fits beside a time in 80 columns."""

    title: str
    short_title: str
    of: Callable[[Events, np.ndarray], np.ndarray]
    interval: IntervalMethod
    on_evened_folds: Callable[..., np.ndarray] | None = None


CALIBRATION_MEASURES = {
    "scaled_brier": CalibrationMeasure(
        "Scaled Brier", "Scaled Brier", scaled_brier, skill_interval
    ),
    "calibration_ratio": CalibrationMeasure(
        "Observed/expected", "Observed/expected", observed_to_expected, ratio_interval
    ),
    "calibration_slope": CalibrationMeasure(
        "Calibration slope", "Calibration slope", calibration_slope, normal_interval, evened_slope
    ),
    "calibration_intercept": CalibrationMeasure(
        "Calibration intercept", "Intercept", calibration_intercept, normal_interval
    ),
}


def calibration_metrics(
    events_of: Callable[[Predictions], Events], when: str = ""
) -> dict[str, Metric]:
    """The calibration measures as metrics. ``when``, such as " at 365", ends their titles."""
    metrics = {}
    for name, measure in CALIBRATION_MEASURES.items():
        title = measure.title
        if when:
            title = measure.short_title + when
        metrics[name] = Metric(
            title,
            partial(_measure_events, events_of, measure.of),
            bounds=(-np.inf, np.inf),
            interval=measure.interval,
            on_evened_folds=measure.on_evened_folds
            and partial(_measure_events, events_of, measure.on_evened_folds),
            needs_risks=True,
        )
    return metrics


def _measure_events(
    events_of: Callable[[Predictions], Events],
    measure: Callable[..., np.ndarray],
    predictions: Predictions,
    weights: np.ndarray,
    **more: np.ndarray,
) -> np.ndarray:
    events = events_of(predictions)
    if not events.are_mixed:
        return np.full(len(weights), np.nan)
    return measure(events, weights, **more)
