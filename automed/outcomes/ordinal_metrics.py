"""The metrics of a grade. A cut is known by the lowest grade above it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from automed.facts.estimates import Label
from automed.outcomes.class_metrics import accuracy
from automed.outcomes.metric import Metric, Pooling, Predictions
from automed.statistics.concordance import grade_concordance
from automed.statistics.discrimination import auc, patients_behind_auc
from automed.statistics.grades import weighted_kappa
from automed.statistics.intervals import count_of_mean, error_interval, normal_interval
from automed.statistics.measurements import mean_of

Measure = Callable[[Predictions, np.ndarray], np.ndarray]


def ordinal_metrics(grades: Sequence[Label]) -> dict[str, Metric]:
    ranking = partial(Metric, chance=0.5, pooling=Pooling.SITES)
    of_risks = partial(Metric, needs_risks=True)
    metrics = {
        "c_index": ranking("C-index", _concordance, interval=error_interval, ranks_trials=True),
        "weighted_kappa": of_risks(
            "Weighted kappa", _of_grades(_kappa), bounds=(-1, 1), interval=normal_interval
        ),
        "accuracy": of_risks("Accuracy", _of_grades(accuracy)),
        "within_one": of_risks("Within one grade", _of_grades(_within_one)),
        "rps": of_risks(
            "Ranked probability score",
            _of_grades(_rps),
            higher_is_better=False,
            interval=error_interval,
        ),
    }
    for cut in range(1, len(grades)):
        title = f"AUC for {grades[cut]} or higher"
        metrics[f"auc_cut_{cut}"] = ranking(
            title, partial(_auc, cut), patients=partial(_count_of_auc, cut)
        )
    return metrics


def at_least(predicted: np.ndarray) -> np.ndarray:
    """By row and cut, the risk of a grade above it. A score alone has no cuts."""
    return predicted[:, :1:-1].cumsum(axis=1)[:, ::-1]


def _concordance(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    scores = predictions.predicted[:, 0]
    return grade_concordance(predictions.labels, scores, weights, predictions.sites)


def _auc(cut: int, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    scores = predictions.predicted[:, 0].astype(float)
    return auc(predictions.labels >= cut, scores, weights, predictions.sites)


def _count_of_auc(cut: int, predictions: Predictions, groups: np.ndarray, area: float) -> float:
    cases = predictions.labels >= cut
    return count_of_mean([patients_behind_auc(cases, groups, area, predictions.sites)])


def _of_grades(measure: Measure) -> Measure:
    return partial(_if_calibrated, measure)


def _if_calibrated(measure: Measure, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """NaN for a score without probabilities, such as a comparator's."""
    if predictions.predicted.shape[1] == 1:
        return np.full(len(weights), np.nan)
    return measure(predictions, weights)


def _kappa(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return weighted_kappa(predictions.labels, predictions.predicted_classes, weights)


def _within_one(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return mean_of(np.abs(predictions.labels - predictions.predicted_classes) <= 1, weights)


def _rps(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The ranked probability score: the mean of the cuts' Brier scores.

    References
    ----------
    Epstein, "A scoring system for probability forecasts of ranked categories", J Appl Meteorol
    8:985-987, 1969.
    """
    risks = at_least(predictions.predicted)
    reached = predictions.labels[:, None] > np.arange(risks.shape[1])
    return mean_of(np.mean((risks - reached) ** 2, axis=1), weights)
