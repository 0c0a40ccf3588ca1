"""95% intervals that count patients, allow for cross-validation, and never shrink to a point.

Each is Wilson's interval at an effective number of patients, which comes from a bootstrap of
patients. docs/validation.md gives the formula and its measured coverage.
"""

import numpy as np
from pydantic import BaseModel

from automed.assessment.held_out import HeldOut
from automed.metrics import METRICS, Proportion, patient_weights

Z = 1.959964
# Each fold's patients also train the other folds' models, so a pair of patients meets twice. When
# there is little signal that doubles the variance that a bootstrap of the predictions sees.
CROSS_VALIDATION_INFLATION = 2.0
_MOST_WEIGHTS = 4_000_000


class Interval(BaseModel):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}-{self.high:.3f})"


# None marks a metric that is undefined, such as PPV when nobody was called positive.
Estimate = dict[str, Interval | None]


def wilson(value: float, count: float) -> Interval:
    """The score interval of a proportion.

    >>> print(wilson(110 / 113, 113))
    0.973 (0.925-0.991)
    """
    centre = (value + Z**2 / (2 * count)) / (1 + Z**2 / count)
    reach = Z * np.sqrt(value * (1 - value) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return Interval(
        value=value, low=max(0, min(value, centre - reach)), high=min(1, max(value, centre + reach))
    )


def auc_count(auc: float, cases: float, controls: float) -> float:
    """The count at which a proportion has this AUC's variance (Hanley and McNeil; Newcombe)."""
    shared_pairs = ((cases + controls) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return cases * controls / (1 + shared_pairs)


def bootstrap_weights(held_out: HeldOut) -> np.ndarray:
    draws = int(np.clip(_MOST_WEIGHTS // len(held_out.rows), 200, 1000))
    return patient_weights(held_out.groups, draws)


def estimate(
    held_out: HeldOut, cross_validated: bool | None = None, shares: np.ndarray | None = None
) -> Estimate:
    """Every metric with its interval. Predictions from several folds count as cross-validated.

    ``shares`` says how much each row counts.
    """
    if cross_validated is None:
        cross_validated = len(np.unique(held_out.folds)) > 1
    shares = np.ones(len(held_out.rows)) if shares is None else shares
    weights = bootstrap_weights(held_out) * shares
    intervals: Estimate = dict.fromkeys(METRICS)
    for metric in METRICS:
        value = float(held_out.measure(metric, shares[None])[0].clip(0, 1))
        if np.isnan(value):
            continue
        patients = _patients_behind(held_out, metric, value)
        # The added terms stand for one error more than was seen, which matters only near 0 or 1.
        variance = held_out.measure(metric, weights).var() + 1 / patients**2
        count = (value * (1 - value) + 1 / patients) / variance
        if metric != "brier":  # A squared error does vary less than a proportion of its size.
            count = min(count, patients)
        inflation = CROSS_VALIDATION_INFLATION if cross_validated else 1
        intervals[metric] = wilson(value, count / inflation)
    return intervals


def _patients_behind(held_out: HeldOut, metric: str, value: float) -> float:
    """How many independent patients the metric rests on, were each to have one row."""

    def count(rows: np.ndarray) -> int:
        return len(np.unique(held_out.groups[rows]))

    predictions, measure = held_out.predictions, METRICS[metric]
    if isinstance(measure, Proportion):
        counts: list[float] = [count(c @ measure.bottom > 0) for c in measure.cells(predictions)]
    elif metric in ("roc_auc", "average_precision"):
        cases = [predictions.labels == label for label in predictions.scored_classes]
        counts = [
            auc_count(value, count(rows), count(~rows)) if metric == "roc_auc" else count(rows)
            for rows in cases
        ]
    elif metric == "balanced_accuracy":
        counts = [count(predictions.labels == label) for label in np.unique(predictions.labels)]
    else:
        return len(np.unique(held_out.groups))
    # The mean of several classes' values has the variance of this many patients.
    inverses = [1 / each for each in counts if each]
    return len(inverses) ** 2 / sum(inverses)
