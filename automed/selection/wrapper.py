"""Selectors that search over subsets, scored by a model on held-out patients."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv, cross_val_score

from automed.selection.base import Selector, as_classes
from automed.selection.neighbours import NeighbourScorer
from automed.selection.ridge import RidgeScorer
from automed.statistics.splits import assign_folds, splits_of

_CLOSED_FORMS: dict[str, type[RidgeScorer | NeighbourScorer]] = {
    "ridge": RidgeScorer,
    "neighbours": NeighbourScorer,
}


class WrapperSelector(Selector):
    estimator: Any
    cv: Any
    scoring: Any

    def _scorer(
        self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
    ) -> "RidgeScorer | NeighbourScorer | ClassifierScorer":
        if groups is not None and groups.max() == 0:
            raise ValueError("groups holds one patient, so none can be held out.")
        if self.estimator is None or isinstance(self.estimator, str):
            if (name := self.estimator or "ridge") not in _CLOSED_FORMS:
                raise ValueError(f"estimator must be ridge, neighbours or a model, not {name!r}.")
            return _CLOSED_FORMS[name](X, labels, groups)
        if groups is not None and isinstance(self.cv, int):
            splits = splits_of(assign_folds(as_classes(labels), groups, self.cv, seed=0))
        else:
            strata = as_classes(labels)
            splits = list(check_cv(self.cv, strata, classifier=True).split(X, strata, groups))
        if groups is not None and any(np.isin(groups[a], groups[b]).any() for a, b in splits):
            raise ValueError("cv puts a patient on both sides. Give a number or a group splitter.")
        return ClassifierScorer(self.estimator, X, labels, cv=splits, scoring=self.scoring)


class ClassifierScorer:
    """Scores subsets by cross-validating any classifier."""

    def __init__(self, estimator: Any, X: np.ndarray, labels: np.ndarray, **options: Any) -> None:
        self._estimator, self._X, self._labels, self._options = estimator, X, labels, options
        self._added: list[int] = []

    def score(self, subset: np.ndarray) -> float:
        columns = self._X[:, np.sort(subset)]
        return cross_val_score(
            self._estimator, columns, self._labels, error_score="raise", **self._options
        ).mean()

    def scores_with(self, candidates: np.ndarray) -> np.ndarray:
        return np.array([self.score(np.array([*self._added, feature])) for feature in candidates])

    def add(self, feature: int) -> None:
        self._added.append(feature)
