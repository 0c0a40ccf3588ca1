"""Diagnostic metrics, computed for many weightings of the rows at once.

Each takes :class:`Predictions` and weights of shape (weightings, rows), and gives one value a
weighting, so one call serves a plain score and a whole bootstrap. With two classes the second is
the positive one; with more, a metric is the mean over classes, one against the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from automed.errors import InputError


@dataclass(frozen=True)
class Predictions:
    """Class positions as they are and as they were called, and a probability for each class."""

    labels: np.ndarray
    probabilities: np.ndarray
    calls: np.ndarray

    @classmethod
    def of(
        cls, labels: np.ndarray, probabilities: np.ndarray, threshold: float | None = None
    ) -> Self:
        return cls(labels, probabilities, call(probabilities, threshold))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.labels[rows], self.probabilities[rows], self.calls[rows])

    @property
    def scored_classes(self) -> range:
        n_classes = self.probabilities.shape[1]
        return range(1, 2) if n_classes == 2 else range(n_classes)


Metric = Callable[[Predictions, np.ndarray], np.ndarray]


def call(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """The positive class from the threshold up; without one, the likeliest class."""
    if threshold is None:
        return probabilities.argmax(axis=1)
    return (probabilities[:, 1] >= threshold).astype(int)


def mean_defined(values: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """The mean over the first axis of the values that are not NaN."""
    return _ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def patient_weights(groups: np.ndarray, draws: int, seed: int = 0) -> np.ndarray:
    """Bayesian bootstrap weights, one a patient: unlike resampling, it never loses a class."""
    patients, patient_of_row = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).exponential(size=(draws, len(patients)))[:, patient_of_row]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _by_falling_risk(
    predictions: Predictions, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each scored class, the weight of its cases and of the others at each distinct risk."""
    for label in predictions.scored_classes:
        order = np.argsort(-predictions.probabilities[:, label])
        risk = predictions.probabilities[order, label]
        starts = np.flatnonzero(np.concatenate([[True], risk[1:] != risk[:-1]]))
        is_case, ordered = predictions.labels[order] == label, weights[:, order]
        yield (
            np.add.reduceat(ordered * is_case, starts, axis=1),
            np.add.reduceat(ordered * ~is_case, starts, axis=1),
        )


def roc_auc(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    areas = []
    for cases, others in _by_falling_risk(predictions, weights):
        ordered_pairs = (others * (cases.cumsum(axis=1) - cases / 2)).sum(axis=1)
        areas.append(_ratio(ordered_pairs, cases.sum(axis=1) * others.sum(axis=1)))
    return mean_defined(areas)


def average_precision(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    areas = []
    for cases, others in _by_falling_risk(predictions, weights):
        precision = cases.cumsum(axis=1) / (cases + others).cumsum(axis=1)
        areas.append(_ratio((cases * precision).sum(axis=1), cases.sum(axis=1)))
    return mean_defined(areas)


def accuracy(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    return weights @ (predictions.calls == predictions.labels) / weights.sum(axis=1)


def brier(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    classes = np.array(predictions.scored_classes)
    errors = predictions.probabilities[:, classes] - (predictions.labels[:, None] == classes)
    return weights @ (errors**2).mean(axis=1) / weights.sum(axis=1)


def balanced_accuracy(predictions: Predictions, weights: np.ndarray) -> np.ndarray:
    """The mean of every class's sensitivity."""
    members = [predictions.labels == label for label in np.unique(predictions.labels)]
    return mean_defined([accuracy(predictions.take(rows), weights[:, rows]) for rows in members])


@dataclass(frozen=True)
class Proportion:
    """A share of the confusion matrix; the tuples weigh true and false positives and negatives."""

    top: tuple[int, int, int, int]
    bottom: tuple[int, int, int, int]

    def cells(self, predictions: Predictions) -> Iterator[np.ndarray]:
        for label in predictions.scored_classes:
            case, called = predictions.labels == label, predictions.calls == label
            yield np.column_stack([case & called, ~case & called, ~case & ~called, case & ~called])

    def __call__(self, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
        counts = [weights @ cells for cells in self.cells(predictions)]
        return mean_defined([_ratio(count @ self.top, count @ self.bottom) for count in counts])


METRICS: dict[str, Metric] = {
    "roc_auc": roc_auc,
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "sensitivity": Proportion((1, 0, 0, 0), (1, 0, 0, 1)),
    "specificity": Proportion((0, 0, 1, 0), (0, 1, 1, 0)),
    "ppv": Proportion((1, 0, 0, 0), (1, 1, 0, 0)),
    "npv": Proportion((0, 0, 1, 0), (0, 0, 1, 1)),
    "f1": Proportion((2, 0, 0, 0), (2, 1, 0, 1)),
    "average_precision": average_precision,
    "brier": brier,
}

TITLES = {name: name.replace("_", " ").capitalize() for name in METRICS}
TITLES |= {"roc_auc": "AUC", "ppv": "PPV", "npv": "NPV"}

# Sensitivity and its kin are absent: calling everyone ill would win.
SEARCH_METRICS = ("roc_auc", "average_precision", "accuracy", "balanced_accuracy", "f1", "brier")


def check_search_metric(metric: str) -> None:
    if metric not in SEARCH_METRICS:
        raise InputError(f"Unknown metric '{metric}'. Use {', '.join(SEARCH_METRICS)}.")


def selection_score(
    metric: str, predictions: Predictions, weights: np.ndarray | None = None
) -> np.ndarray:
    """The metric with its sign set so that higher is better."""
    if weights is None:
        weights = np.ones((1, len(predictions.labels)))
    return METRICS[metric](predictions, weights) * (-1 if metric == "brier" else 1)
