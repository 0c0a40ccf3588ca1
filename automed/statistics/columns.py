"""Summaries of a table's columns, and how far a row lies from the others.

``X`` has shape (n_rows, n_columns).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

_FEWEST_FOR_A_MEAN = 5  # A rarer category gets the overall mean, or any id would look strong.

_RIDGE = 0.3  # Added to each variance, so that directions with almost none do not dominate.


def standardised(X: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and, dividing by n, deviation 1. A constant column becomes 0."""
    centred = X - X.mean(axis=0)
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(X))
    return centred / np.where(np.ptp(X, axis=0) > 0, deviation, np.inf)


def quantiles(X: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Linearly interpolated quantiles without NaN, with shape (n_shares, n_columns).

    It equals ``np.nanquantile``, which loops over the columns in Python.
    """
    ordered = np.sort(X, axis=0)
    position = shares[:, None] * (np.count_nonzero(~np.isnan(X), axis=0) - 1)
    below = np.take_along_axis(ordered, np.floor(position).astype(int), axis=0)
    above = np.take_along_axis(ordered, np.ceil(position).astype(int), axis=0)
    return below + (above - below) * (position % 1)


def count_distinct(X: np.ndarray) -> np.ndarray:
    """How many different numbers each column holds. A column of NaN counts as one."""
    return 1 + np.sum(np.diff(np.sort(X, axis=0), axis=0) > 0, axis=0)


def centred_ranks(X: np.ndarray) -> np.ndarray:
    """Ranks less their mean. Ties share their mean rank, and NaN gets 0, as the median would."""
    ranks = pd.DataFrame(X).rank().to_numpy()
    return np.nan_to_num(ranks - (np.sum(~np.isnan(ranks), axis=0) + 1) / 2)


def category_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the mean of ``values`` in its category. Both have shape (n_rows,)."""

    def mean(own: pd.Series) -> float:
        if len(own) < _FEWEST_FOR_A_MEAN:
            return values.mean()
        return own.mean()

    return pd.Series(values).groupby(codes).transform(mean).to_numpy(dtype=float)


def is_numeric(target: np.ndarray) -> bool:
    """Whether a regression's target holds amounts, as floats, and not categories from 0."""
    return target.dtype.kind == "f"


def indicators(target: np.ndarray) -> np.ndarray:
    """A 0/1 column for each category. Two categories, or amounts, need only one column."""
    if is_numeric(target):
        return target[:, None]
    columns = np.eye(target.max() + 1)[target]
    if columns.shape[1] == 2:
        return columns[:, 1:]
    return columns


def f_statistic(Z: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each standardised column's F: of a one-way ANOVA by category, or of a line for amounts.

    It is 0 for a constant column, where scikit-learn's warns.

    Returns
    -------
    ndarray of shape (n_columns,)
    """
    if is_numeric(target):
        explained = (standardised(target[:, None])[:, 0] @ Z / len(Z)) ** 2
        freedom: float = max(1, len(Z) - 2)
    else:
        sizes = np.bincount(target)
        sums = np.eye(len(sizes))[target].T @ Z
        explained = (sums**2 / sizes[:, None]).sum(axis=0) / len(Z)
        freedom = max(1, len(Z) - len(sizes)) / (len(sizes) - 1)
    return explained / np.maximum(1 - explained, 1e-12) * freedom


def best_first(scores: np.ndarray) -> np.ndarray:
    """Positions by falling score. Of equal scores, the earlier comes first."""
    return np.argsort(-scores, kind="stable")


@dataclass(frozen=True)
class Distance:
    """Mahalanobis' distance, squared, and shrunk so that it works on wide tables.

    Fine-tuned networks store these fields by name.
    """

    centre: np.ndarray
    spread: np.ndarray
    axes: np.ndarray
    discounts: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        table = pd.DataFrame(values)
        centre = table.mean().to_numpy()
        spread = table.std().to_numpy()
        spread = np.where(spread > 0, spread, np.nan)
        _, sizes, axes = np.linalg.svd(_scaled(values, centre, spread), full_matrices=False)
        variances = sizes**2 / len(values)
        return cls(centre, spread, axes, variances / (variances + _RIDGE))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = _scaled(values, self.centre, self.spread)
        return (scaled**2).sum(axis=1) - (scaled @ self.axes.T) ** 2 @ self.discounts


def _scaled(values: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - centre) / spread).clip(-1e6, 1e6)
