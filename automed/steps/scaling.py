"""Scalers and outlier fences. scikit-learn's loop over columns, which is slow on wide tables."""

from typing import Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

from automed.compiled import compiled
from automed.statistics.columns import quantiles

_QUARTILES = np.array([0.25, 0.5, 0.75])
_MOST_KNOTS = 64
_ROWS_A_KNOT = 5  # With fewer, the knots would be a list of the patients' values.


class TukeyFences(OneToOneFeatureMixin, BaseEstimator):
    """Moves values beyond ``width`` interquartile ranges to the fence, so no row is dropped.

    References
    ----------
    Tukey, Exploratory Data Analysis, Addison-Wesley, 1977.
    """

    def __init__(self, width: float = 1.5) -> None:
        self.width = width

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        low, _, high = quantiles(X, _QUARTILES)
        # Fences around a mostly constant column, such as a rare symptom, would erase it.
        margin = np.where(high > low, self.width * (high - low), np.inf)
        self.low_ = low - margin
        self.high_ = high + margin
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X.clip(self.low_, self.high_)


class StandardScaler(OneToOneFeatureMixin, BaseEstimator):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.centre_, spread = self._centre_and_spread(X)
        self.spread_ = np.where(np.ptp(X, axis=0) > 0, spread, 1)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre_) / self.spread_

    def _centre_and_spread(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return X.mean(axis=0), X.std(axis=0)


class RobustScaler(StandardScaler):
    """Median and interquartile range, the latter in units of a normal column's deviation."""

    def _centre_and_spread(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, median, high = quantiles(X, _QUARTILES)
        # Without the floor, one nearly constant column with a long tail would drown the rest.
        return median, np.maximum((high - low) / 1.349, X.std(axis=0) / 3)


class QuantileScaler(OneToOneFeatureMixin, BaseEstimator):
    """Maps each column's training quantiles to those of a standard normal distribution.

    Tied quantiles share their middle one. So a column of two values is scaled linearly, and a share
    that fills a gap stays the mean of the two. With ``keeps_rows``, a small table has a quantile
    for each row, and ties are not shared: that is how stored searches were scaled.
    """

    def __init__(self, keeps_rows: bool = False) -> None:
        self.keeps_rows = keeps_rows

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        n_knots = int(np.clip(len(X) // _ROWS_A_KNOT, 3, _MOST_KNOTS))
        if self.keeps_rows:
            n_knots = min(len(X), _MOST_KNOTS)
        self.knots_ = np.ascontiguousarray(quantiles(X, np.linspace(0, 1, n_knots)).T)
        self.normal_ = ndtri((np.arange(n_knots) + 0.5) / n_knots)
        if not self.keeps_rows:
            self.normal_ = self.transform(self.knots_.T).T
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        heights = np.array(np.broadcast_to(self.normal_, self.knots_.shape), order="C")
        return _interpolate(np.array(X.T, order="C"), self.knots_, heights).T


@compiled()
def _interpolate(columns: np.ndarray, knots: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    """Overwrite each column with its height between the knots; ties take their middle."""
    last = knots.shape[1] - 1
    for column in range(len(columns)):
        heights = by_column[column]
        for row in range(columns.shape[1]):
            value = min(max(columns[column, row], knots[column, 0]), knots[column, last])
            below, reached = 0, 0
            for knot in range(len(heights)):
                below += knots[column, knot] < value
                reached += knots[column, knot] <= value
            if reached > below:
                middle = below + reached - 1
                columns[column, row] = (heights[middle // 2] + heights[(middle + 1) // 2]) / 2
            else:
                left = knots[column, below - 1]
                right = knots[column, below]
                rise = heights[below] - heights[below - 1]
                columns[column, row] = heights[below - 1] + rise * (value - left) / (right - left)
    return columns
