"""The metrics of a diagnosis. A new one is one entry in ``METRICS``.

With two classes the second is the positive one. With more, a metric is the mean over the classes,
each against the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from automed.outcomes.metric import Metric, Pooling, Predictions
from automed.statistics.discrimination import (
    auc,
    auc_influence,
    average_precision,
    patients_behind_auc,
)
from automed.statistics.intervals import count_of_mean, error_interval, mean_defined, ratio
from automed.statistics.splits import count_patients


def scored_classes(predictions: Predictions) -> range:
    """The classes that are scored against the rest: of two, only the positive one."""
    n_classes = predictions.predicted.shape[1]
    if n_classes == 2:
        return range(1, 2)
    return range(n_classes)


def _cases_and_risks(predictions: Predictions) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for label in scored_classes(predictions):
        yield predictions.labels == label, predictions.predicted[:, label]


def roc_auc(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The mean over the scored classes of :func:`automed.statistics.discrimination.auc`."""
    scored = _cases_and_risks(predictions)
    return mean_defined([auc(*each, weights, predictions.sites) for each in scored])


def mean_average_precision(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The mean over the scored classes of their average precision."""
    scored = _cases_and_risks(predictions)
    return mean_defined([average_precision(*each, weights) for each in scored])


def _influence_on_auc(predictions: Predictions, groups: np.ndarray) -> np.ndarray:
    shares = [
        auc_influence(is_case, risks, groups)
        for is_case, risks in _cases_and_risks(predictions)
        if is_case.any() and not is_case.all()
    ]
    return np.mean(shares, axis=0)


def _count_of_auc(predictions: Predictions, groups: np.ndarray, area: float) -> float:
    return count_of_mean(
        patients_behind_auc(is_case, groups, area, predictions.sites)
        for is_case, _ in _cases_and_risks(predictions)
    )


def accuracy(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The share of rows whose predicted class is the true one."""
    return weights @ (predictions.predicted_classes == predictions.labels) / weights.sum(axis=1)


def brier(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The mean squared difference between the probability and the 0/1 outcome.

    References
    ----------
    Brier, "Verification of forecasts expressed in terms of probability", Mon Weather Rev 78:1-3,
    1950.
    """
    classes = np.array(scored_classes(predictions))
    errors = predictions.predicted[:, classes] - (predictions.labels[:, None] == classes)
    return weights @ (errors**2).mean(axis=1) / weights.sum(axis=1)


def balanced_accuracy(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The mean of every class's sensitivity."""
    members = [predictions.labels == label for label in np.unique(predictions.labels)]
    return mean_defined([accuracy(predictions.take(rows), weights[:, rows]) for rows in members])


def _count_of_precision(predictions: Predictions, groups: np.ndarray, _: float) -> float:
    cases = (groups[predictions.labels == label] for label in scored_classes(predictions))
    return count_of_mean(map(count_patients, cases))


def _count_of_class_mean(predictions: Predictions, groups: np.ndarray, _: float) -> float:
    members = (groups[predictions.labels == label] for label in np.unique(predictions.labels))
    return count_of_mean(map(count_patients, members))


@dataclass(frozen=True)
class _Proportion:
    """A ratio of the confusion matrix. Each tuple has the weights of TP, FP, TN and FN."""

    top: tuple[int, int, int, int]
    bottom: tuple[int, int, int, int]

    def metric(self, title: str, ranks_trials: bool = False) -> Metric:
        return Metric(
            title,
            self._measure,
            patients=self._patients,
            ranks_trials=ranks_trials,
            needs_threshold=True,
        )

    def _cells(self, predictions: Predictions) -> Iterator[np.ndarray]:
        for label in scored_classes(predictions):
            case = predictions.labels == label
            positive = predictions.predicted_classes == label
            yield np.column_stack(
                [case & positive, ~case & positive, ~case & ~positive, case & ~positive]
            )

    def _measure(self, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
        counts = [weights @ cells for cells in self._cells(predictions)]
        return mean_defined([ratio(count @ self.top, count @ self.bottom) for count in counts])

    def _patients(self, predictions: Predictions, groups: np.ndarray, _: float) -> float:
        counted = (groups[cells @ self.bottom > 0] for cells in self._cells(predictions))
        return count_of_mean(map(count_patients, counted))


# Sensitivity and the like cannot rank trials: predicting one class for all would win.
METRICS: dict[str, Metric] = {
    "roc_auc": Metric(
        "AUC",
        roc_auc,
        chance=0.5,
        pooling=Pooling.SITES,
        patients=_count_of_auc,
        influence=_influence_on_auc,
        ranks_trials=True,
    ),
    "accuracy": Metric("Accuracy", accuracy, ranks_trials=True, needs_threshold=True),
    "balanced_accuracy": Metric(
        "Balanced accuracy",
        balanced_accuracy,
        patients=_count_of_class_mean,
        ranks_trials=True,
        needs_threshold=True,
    ),
    "sensitivity": _Proportion((1, 0, 0, 0), (1, 0, 0, 1)).metric("Sensitivity"),
    "specificity": _Proportion((0, 0, 1, 0), (0, 1, 1, 0)).metric("Specificity"),
    "ppv": _Proportion((1, 0, 0, 0), (1, 1, 0, 0)).metric("PPV"),
    "npv": _Proportion((0, 0, 1, 0), (0, 0, 1, 1)).metric("NPV"),
    "f1": _Proportion((2, 0, 0, 0), (2, 1, 0, 1)).metric("F1", ranks_trials=True),
    "average_precision": Metric(
        "Average precision",
        mean_average_precision,
        pooling=Pooling.FOLDS,
        patients=_count_of_precision,
        ranks_trials=True,
    ),
    "brier": Metric(
        "Brier",
        brier,
        higher_is_better=False,
        interval=error_interval,
        ranks_trials=True,
        needs_risks=True,
    ),
}
TITLES = {name: metric.title for name, metric in METRICS.items()}
