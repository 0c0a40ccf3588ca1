"""Any learner's predictions for rows that it did not learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from automed.data.dataset import Dataset
from automed.metrics import METRICS, Predictions, call, mean_defined

# The three models that every study yields.
WINNER, BEST_SINGLE, BASELINE = "automed", "best_single", "baseline"
STABLE_PATIENTS = 20  # Held out, in every class.

# Pooling these over folds would mix the scales of several models.
_BY_FOLD = {"roc_auc", "average_precision"}


@dataclass(frozen=True)
class HeldOut:
    """``rows`` are positions in the data set; with repeated folds each comes several times."""

    rows: np.ndarray
    folds: np.ndarray
    groups: np.ndarray
    predictions: Predictions

    @classmethod
    def of(
        cls,
        data: Dataset,
        rows: np.ndarray,
        probabilities: np.ndarray,
        threshold: float | None,
        fold: int = 1,
    ) -> Self:
        """One model's predictions for ``rows`` of ``data``."""
        predictions = Predictions(data.labels[rows], probabilities, call(probabilities, threshold))
        return cls(rows, np.full(len(rows), fold), data.groups[rows], predictions)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        def joined(objects: list, *names: str) -> list[np.ndarray]:
            return [np.concatenate([getattr(each, name) for each in objects]) for name in names]

        columns = joined([part.predictions for part in parts], "labels", "probabilities", "calls")
        rows, folds, groups = joined(parts, "rows", "folds", "groups")
        return cls(rows, folds, groups, Predictions(*columns))

    def take(self, at: np.ndarray) -> Self:
        return type(self)(self.rows[at], self.folds[at], self.groups[at], self.predictions.take(at))

    def measure(self, metric: str, weights: np.ndarray | None = None) -> np.ndarray:
        """The metric under each weighting of the rows; without ``weights``, its one plain value."""
        if weights is None:
            weights = np.ones((1, len(self.rows)))
        if metric not in _BY_FOLD:
            return METRICS[metric](self.predictions, weights)
        folds = [self.folds == fold for fold in np.unique(self.folds)]
        return mean_defined(
            [METRICS[metric](self.predictions.take(at), weights[:, at]) for at in folds]
        )
