"""Comparing rows: as points, whatever their columns' units, and by keys.

A key is a number for each row, equal for rows that belong together, and -1 for none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

_MOST_COLUMNS = 400  # More add little to a distance, and cost time.
_LEAF_ROWS = 1500  # Up to this many rows are compared each with each.
_TREES = 2
MAJORITY = 0.5  # Where a column is simply taken for what most of its cells are.

_MANY_LEVELS = 21  # Columns with no more are often correlated (smoking, years of it).
_FEW_LEVELS_WEIGHT = 0.5  # So each of those counts as half a piece of evidence.
_TIE_NOISE = 1e-9  # Far below any real difference between two distances.
_ROWS_FOR_DECIMALS = 50
_TYPED = 100  # People type two decimals at most, where extracted features have many.
_ROUNDING = 1e-6
_LEAST_SQUARE = 1e-14  # Keeps a distance above 0, since its logarithm is taken.


def connected(*keys: np.ndarray) -> np.ndarray:
    """Dense group numbers, in order of appearance, for rows linked by any of the keys."""
    starts, ends = [], []
    for key in keys:
        rows = np.flatnonzero(key >= 0)
        starts.append(rows)
        ends.append(rows[first_of_each(key[rows])])
    return linked(len(keys[0]), np.concatenate(starts), np.concatenate(ends))


def linked(rows: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Dense group numbers for rows that are linked in pairs."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(rows, rows))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def first_of_each(key: np.ndarray) -> np.ndarray:
    """For each row, the first row that has its key."""
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    return first[inverse]


def within(key: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A key that links rows only inside one part, such as a site."""
    return np.where(key < 0, -1, key * (parts.max() + 1) + parts)


def count_repeats(*keys: np.ndarray) -> int:
    """How many rows are linked to an earlier one."""
    return len(keys[0]) - int(connected(*keys).max()) - 1


def numeric_codes(features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The features as floats, with a number for each category, and which columns are text."""
    is_text = np.array([dtype.kind != "f" for dtype in features.dtypes], dtype=bool)
    if not is_text.any():
        return features.to_numpy(dtype=float), is_text
    matrix = np.empty(features.shape, order="F")
    matrix[:, ~is_text] = features.iloc[:, ~is_text].to_numpy(dtype=float)
    for position in np.flatnonzero(is_text):
        levels = pd.factorize(features.iloc[:, position], sort=True)[0]
        matrix[:, position] = np.where(levels < 0, np.nan, levels)
    return matrix, is_text


def likeliest(
    among: np.ndarray, matrix: np.ndarray, count: int, first: np.ndarray | None = None
) -> np.ndarray:
    """Of these columns, those likeliest to be clinical: with few decimals, and near either end.

    ``first`` marks any columns of the matrix that come before all others.
    """
    hundredths = _TYPED * matrix[:_ROWS_FOR_DECIMALS, among]
    is_computed = (np.abs(hundredths - hundredths.round()) > _ROUNDING).any(axis=0)
    order = [np.minimum(among, matrix.shape[1] - among), is_computed]
    if first is not None:
        order.append(~first[among])
    return np.sort(among[np.lexsort(order)[:count]])


@dataclass(frozen=True)
class Ranks:
    """For each cell, how many of its column's values lie ``below`` it and ``up_to`` it.

    A missing cell spans its whole column. ``columns`` are the positions of the columns used.
    """

    below: np.ndarray
    up_to: np.ndarray
    columns: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> Self:
        rows, width = matrix.shape
        columns = np.sort(np.random.default_rng(0).permutation(width)[:_MOST_COLUMNS])
        below = np.zeros((rows, len(columns)), dtype=np.int32, order="F")
        up_to = np.full_like(below, rows)
        levels = np.zeros(len(columns), dtype=int)
        for at, values in enumerate(matrix.T[columns]):
            has_value = ~np.isnan(values)
            _, level, counts = np.unique(values[has_value], return_inverse=True, return_counts=True)
            ends = counts.cumsum() + (~has_value).sum() // 2
            below[has_value, at] = (ends - counts)[level]
            up_to[has_value, at] = ends[level]
            levels[at] = len(counts)
        return cls(below, up_to, columns, levels)

    @cached_property
    def points(self) -> np.ndarray:
        return np.ascontiguousarray((self.below + self.up_to) / (2 * len(self.below)) - 0.5)

    def log_chance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For pairs of rows, the log of how many pairs would be as close by chance."""
        rows = len(self.below)
        upper = np.maximum(self.up_to[first], self.up_to[second])
        between = upper - np.minimum(self.below[first], self.below[second]) - 1
        weights = np.where(self.levels > _MANY_LEVELS, 1, _FEW_LEVELS_WEIGHT)
        return np.log(between.clip(1) / rows) @ weights + np.log(rows**2 / 2)

    def nearest_outside(
        self, rows: np.ndarray, groups: np.ndarray, without: int | None = None
    ) -> np.ndarray:
        """Each of these rows' nearest row in another group, ``without`` looking at one column."""
        if without is None:
            points = self.points
        else:
            points = self.points * (self.columns != without)
        # The noise breaks ties, which would else go to the row that comes first in the file.
        noise = np.random.default_rng(0).random(len(points)) * _TIE_NOISE
        distances = -2 * points[rows] @ points.T
        distances += (points**2).sum(axis=1) + noise
        distances[groups[rows, None] == groups] = np.inf
        return distances.argmin(axis=1)


def neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest others and their distances, nearest first.

    Many points are split at random planes and compared within the parts, so that time stays
    near-linear. Two close points are seldom split apart, and hardly ever in every tree.
    """
    random = np.random.default_rng(0)
    if len(points) <= _LEAF_ROWS:
        n_trees = 1
    else:
        n_trees = _TREES
    trees = [_within_leaves(points, count, random) for _ in range(n_trees)]
    found, distances = (np.hstack(part) for part in zip(*trees, strict=True))
    by_row = np.argsort(found, axis=1)
    found, distances = (np.take_along_axis(each, by_row, axis=1) for each in (found, distances))
    distances[:, 1:][found[:, 1:] == found[:, :-1]] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(distances, order, axis=1)


def _within_leaves(
    points: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    found = np.empty((len(points), count), dtype=int)
    distances = np.empty((len(points), count))
    parts = [np.arange(len(points))]
    while parts:
        rows = parts.pop()
        part = points[rows]
        if len(rows) > _LEAF_ROWS:
            heights = part @ random.normal(size=points.shape[1])
            parts += np.array_split(rows[np.argsort(heights)], 2)
            continue
        lengths = (part**2).sum(axis=1)
        squares = -2 * part @ part.T
        squares += lengths
        np.fill_diagonal(squares, np.inf)
        nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        squares = np.take_along_axis(squares, nearest, axis=1) + lengths[:, None]
        found[rows] = rows[nearest]
        distances[rows] = np.sqrt(squares.clip(_LEAST_SQUARE))
    return found, distances
