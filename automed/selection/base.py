"""What all selectors share: validation, and an ordered choice of columns."""

from abc import abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from automed.outcomes import selection_target
from automed.statistics.columns import is_numeric

_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_min_samples": 2}


class Selector(SelectorMixin, BaseEstimator):
    """Base class. After ``fit``, ``selected_`` holds the kept columns' positions, best first.

    Where a selector has ``k``, its choice for a smaller ``k`` is the start of its choice for a
    larger one, so one fit serves every subset size.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numbers, with no gaps.
        y : array-like of shape (n_rows,)
            Each row's class, or its measurement as floats. For a time to event, a structured array
            of the event and then the time, whose martingale residuals the features should follow.
        groups : array-like of shape (n_rows,), default=None
            Rows with equal values belong to one patient.

        Returns
        -------
        self
        """
        k = getattr(self, "k", None)
        if k is not None and not (isinstance(k, Integral) and int(k) > 0):
            raise ValueError(f"k must be a whole number above 0, not {k!r}.")
        if isinstance(y, np.ndarray) and y.dtype.names:  # scikit-learn cannot check its fields.
            features = validate_data(self, X, y=np.zeros(len(y)), **_CHECKS)[0]
        else:
            features, y = validate_data(self, X, y, **_CHECKS)
        check_consistent_length(features, groups)
        labels = self._labels(np.asarray(y))
        patients = None
        if groups is not None:
            patients = np.unique(np.asarray(groups), return_inverse=True)[1]
        self.selected_ = np.asarray(self._select(features, labels, patients), dtype=int)[:k]
        return self

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return selection_target(y)

    @abstractmethod
    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> ArrayLike:
        """Positions of the columns to keep, best first.

        Groups count from 0. So do labels, unless they are floats: those are centred amounts.
        """

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def as_classes(target: np.ndarray) -> np.ndarray:
    """Centred amounts become two classes: above the mean, and below."""
    if is_numeric(target):
        return (target > 0).astype(int)
    return target
