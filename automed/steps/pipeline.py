"""Fitted pipelines."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from automed.steps.links import from_scores
from automed.steps.preparation import Columns, Preparation


@dataclass(frozen=True)
class Classifier:
    """Any fitted classifier, giving a probability for each of the study's classes."""

    model: Any
    seen: np.ndarray  # For each class, whether the training rows had it.
    prior_shift: np.ndarray | float

    @classmethod
    def fit(
        cls,
        model: Any,
        X: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        class_weights: np.ndarray | None = None,
    ) -> Self:
        classes, labels = np.unique(y, return_inverse=True)
        seen = np.bincount(classes, minlength=n_classes) > 0
        if class_weights is None:
            return cls(model.fit(X, labels), seen, 1.0)
        if "sample_weight" in inspect.signature(model.fit).parameters:
            return cls(model.fit(X, labels, sample_weight=class_weights[y]), seen, 1.0)
        return cls(model.fit(X, labels), seen, class_weights[classes])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            known = self.model.predict_proba(X)
        else:
            known = from_scores(self.model.decision_function(X).reshape(len(X), -1))
        probabilities = np.zeros((len(X), len(self.seen)))
        probabilities[:, self.seen] = known * self.prior_shift
        return probabilities.clip(0) / probabilities.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Pipeline:
    """Pipelines fitted on the same rows hold the very same objects for the steps they share."""

    transformers: tuple[Any, ...]
    classifier: Classifier

    def used_columns(self) -> np.ndarray:
        """Positions of the table's columns that reach the classifier."""
        preparation, *later = self.transformers
        assert isinstance(preparation, Preparation)
        sources = preparation.sources_
        for step in later:
            if isinstance(step, Columns):
                sources = sources[step.positions]
        return np.unique(sources)


def predict_each(pipelines: Sequence[Pipeline], X: np.ndarray) -> np.ndarray:
    """Probabilities by pipeline, row and class. A step that pipelines share runs once."""
    predictions: dict[int, np.ndarray] = {}

    def descend(members: list[int], depth: int, rows: np.ndarray) -> None:
        branches: dict[int, list[int]] = {}
        for member in members:
            if depth == len(pipelines[member].transformers):
                predictions[member] = pipelines[member].classifier.predict_proba(rows)
            else:
                branches.setdefault(id(pipelines[member].transformers[depth]), []).append(member)
        for branch in branches.values():
            descend(branch, depth + 1, pipelines[branch[0]].transformers[depth].transform(rows))

    descend(list(range(len(pipelines))), 0, X)
    return np.stack([predictions[member] for member in range(len(pipelines))])
