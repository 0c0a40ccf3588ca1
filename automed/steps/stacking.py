"""Combining pipelines. Their predictions come as one array by pipeline, row and class."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from automed.steps.calibration import Calibration
from automed.steps.classifiers import SupportVectors
from automed.steps.links import from_scores, log_scores
from automed.steps.pipeline import Classifier, Pipeline, predict_each
from automed.steps.trees import DecisionTree, RandomForest

_FLOOR = 0.02
_MOST_ROWS_FOR_SVM = 2000
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Combiner:
    """Puts each member's log-odds on one scale, then takes their mean or asks a meta-learner."""

    spreads: np.ndarray
    meta: Classifier | None

    @classmethod
    def fit(cls, meta: str, predictions: np.ndarray, labels: np.ndarray, seed: int) -> Self:
        spreads = log_scores(predictions, _FLOOR).std(axis=1).mean(axis=1) + _FLOOR
        if meta == "mean":
            return cls(spreads, None)
        step = 1 + len(labels) // _MOST_ROWS_FOR_SVM if meta == "svm" else 1
        inputs = cls(spreads, None)._inputs(predictions)
        learner = _meta_learner(meta, inputs.shape[1], seed)
        return cls(
            spreads, Classifier.fit(learner, inputs[::step], labels[::step], predictions.shape[2])
        )

    def predict_proba(self, predictions: np.ndarray) -> np.ndarray:
        if self.meta is not None:
            return self.meta.predict_proba(self._inputs(predictions))
        if len(predictions) == 1:
            return predictions[0].astype(float)
        return from_scores(self._scaled(predictions).mean(axis=0))

    def _scaled(self, predictions: np.ndarray) -> np.ndarray:
        return log_scores(predictions, _FLOOR) / self.spreads[:, None, None]

    def _inputs(self, predictions: np.ndarray) -> np.ndarray:
        scaled = self._scaled(predictions)
        return np.hstack(list(scaled[:, :, 1:] if scaled.shape[2] == 2 else scaled))


def _meta_learner(name: str, n_inputs: int, seed: int) -> Any:
    return {
        "logistic": LogisticRegression(C=1 / n_inputs),
        "random_forest": RandomForest(n_estimators=50, min_samples_leaf=5, random_state=seed),
        "svm": SupportVectors(gamma=0.3),
        "tree": DecisionTree(max_depth=3, min_samples_leaf=5, random_state=seed),
    }[name]


@dataclass(frozen=True)
class Ensemble:
    """A study's model: one or more pipelines, combined and calibrated."""

    pipelines: list[Pipeline]
    combiner: Combiner
    calibration: Calibration

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if not len(X):
            return np.empty((0, len(self.calibration.offsets)))
        n_batches = min(len(X), 1 + len(X) * max(X.shape[1], 1000) // _CELLS_AT_ONCE)
        combined = [
            self.combiner.predict_proba(predict_each(self.pipelines, batch))
            for batch in np.array_split(X, n_batches)
        ]
        return self.calibration.apply(np.vstack(combined))
