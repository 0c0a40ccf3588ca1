"""One regression tree on binned columns, which serves every forest and booster here.

A scikit-learn forest spends about a millisecond a tree on validation and copying, whatever the
data. On a few hundred patients that is thirty times the cost of growing the tree.
"""

from typing import NamedTuple, Self

import numpy as np

from automed.compiled import compiled

N_BINS = 64


class Trees(NamedTuple):
    """Nodes of one or more trees. A leaf has feature -1; a right child follows its sibling."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    value: np.ndarray

    @classmethod
    def join(cls, trees: list[Self]) -> Self:
        roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])])
        return cls(roots, *map(np.concatenate, list(zip(*trees, strict=True))[1:]))

    def total(self, X: np.ndarray) -> np.ndarray:
        """The sum over trees of each row's leaf value."""
        return _total(np.require(X, np.float64, ["C", "W"]), *self)


class Grower:
    """Grows trees on one training set. ``max_features`` is "sqrt", a share or, above 1, a count."""

    def __init__(
        self,
        X: np.ndarray,
        max_features: float | str,
        max_depth: int | None,
        min_leaf: int,
        random_cuts: bool = False,
    ) -> None:
        columns = np.array(X.T, dtype=np.float64, order="C")
        self._columns: tuple = (*_bin(columns, np.argsort(columns, axis=1)), np.arange(X.shape[1]))
        if max_features == "sqrt":
            share = len(columns) ** -0.5
        else:
            share = float(max_features)
        n_tried = max(1, round(share if share > 1 else share * len(columns)))
        self._limits = (n_tried, max_depth or len(X), min_leaf, random_cuts)

    def grow(self, sums: np.ndarray, weights: np.ndarray, seed: int, ridge: float = 0.0) -> Trees:
        """Fit ``sums / weights`` by weighted least squares, on the rows that have a weight.

        With weighted class indicators as ``sums`` that is Gini's criterion; with gradients and
        second derivatives it is a Newton step.
        """
        rows = weights.nonzero()[0].astype(np.uint32)  # Unsigned, they index faster.
        several = sums.shape[1] if sums.shape[1] > 1 else None
        given: tuple = (*self._columns, rows, sums, weights, ridge, *self._limits, seed, several)
        n_nodes, *nodes = _grow(*given)
        return Trees(_ONE_ROOT, *(part[:n_nodes].copy() for part in nodes))


_ONE_ROOT = np.zeros(1, dtype=np.int64)


@compiled()
def _bin(columns: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's bin, and each bin's lowest and highest value. Few values get a bin each."""
    n_columns, n_rows = columns.shape
    codes = np.empty((n_columns, n_rows), np.uint8)
    lowest = np.empty((n_columns, N_BINS))
    highest = np.empty((n_columns, N_BINS))
    for column in range(n_columns):
        values, ranked = columns[column], order[column]
        distinct = 1
        for rank in range(1, n_rows):
            distinct += values[ranked[rank]] > values[ranked[rank - 1]]
        code = -1
        previous = -np.inf
        for rank in range(n_rows):
            value = values[ranked[rank]]
            if value > previous and (distinct <= N_BINS or rank * N_BINS >= (code + 1) * n_rows):
                code += 1
                lowest[column, code] = value
            codes[column, ranked[rank]] = code
            highest[column, code] = previous = value
    return codes, lowest, highest


@compiled(error_model="numpy")
def _grow(
    codes: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
    ridge: float,
    n_tried: int,
    max_depth: int,
    min_leaf: int,
    random_cuts: bool,
    seed: int,
    several: int | None,
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    # One function, because handing arrays to a helper costs Numba more than a small node does.
    n_outputs = 1
    if several is not None:  # Numba compiles None apart, without the loops over outputs.
        n_outputs = several
    most = 2 * len(rows) + 1
    feature = np.zeros(most, np.int32)
    left = np.zeros(most, np.int32)
    threshold = np.zeros(most)
    value = np.zeros((most, n_outputs))
    start = np.zeros(most, np.uint32)
    stop = np.zeros(most, np.uint32)
    depth = np.zeros(most, np.int32)
    bin_rows = np.zeros(N_BINS, np.int32)
    bin_weights = np.zeros(N_BINS)
    bin_sums = np.zeros((N_BINS, n_outputs))
    left_sums = np.zeros(n_outputs)
    stop[0] = len(rows)
    node = -1
    n_nodes = 1
    random = seed + 1

    while node + 1 < n_nodes:
        node += 1
        size = stop[node] - start[node]
        weight = 0.0
        spread = 0.0
        for at in range(start[node], stop[node]):
            weight += weights[rows[at]]
            for output in range(n_outputs):
                value[node, output] += sums[rows[at], output]
                spread += sums[rows[at], output] ** 2 / weights[rows[at]]
        best_gain = 1e-9 * spread
        for output in range(n_outputs):
            best_gain += value[node, output] ** 2 / (weight + ridge)
        can_split = depth[node] < max_depth and size >= 2 * min_leaf and spread > best_gain

        feature[node] = -1
        best_cut = 0
        tried = 0
        for drawn in range(len(candidates)):
            if tried == n_tried or not can_split:
                break
            random = random * 48271 % 2147483647  # Park and Miller's generator.
            pick = drawn + (random * (len(candidates) - drawn) >> 31)
            column = candidates[pick]
            candidates[pick] = candidates[drawn]
            candidates[drawn] = column
            first = N_BINS
            last = 0
            for at in range(start[node], stop[node]):
                row = rows[at]
                code = int(codes[column, row])
                first, last = min(first, code), max(last, code)
                bin_rows[code] += 1
                bin_weights[code] += weights[row]
                for output in range(n_outputs):
                    bin_sums[code, output] += sums[row, output]
            tried += last > first
            random = random * 48271 % 2147483647
            random_cut = first + (random * (last - first) >> 31)

            left_rows = 0
            left_weight = 0.0
            cut = first
            for code in range(first, last + 1):
                if bin_rows[code] == 0:
                    continue
                if min(left_rows, size - left_rows) >= min_leaf and (
                    not random_cuts or cut <= random_cut < code
                ):
                    left_squares, right_squares = 0.0, 0.0
                    for output in range(n_outputs):
                        left_squares += left_sums[output] ** 2
                        right_squares += (value[node, output] - left_sums[output]) ** 2
                    gain = left_squares / (left_weight + ridge)
                    gain += right_squares / (max(weight - left_weight, 1e-12) + ridge)
                    if gain > best_gain:
                        best_gain = gain
                        best_cut = cut
                        feature[node] = column
                        threshold[node] = (highest[column, cut] + lowest[column, code]) / 2
                left_rows = left_rows + bin_rows[code]
                left_weight = left_weight + bin_weights[code]
                bin_rows[code], bin_weights[code], cut = 0, 0.0, code
                for output in range(n_outputs):
                    left_sums[output] += bin_sums[code, output]
                    bin_sums[code, output] = 0.0
            for output in range(n_outputs):
                left_sums[output] = 0.0

        for output in range(n_outputs):
            value[node, output] /= weight + ridge
        if feature[node] < 0:
            continue
        middle = start[node]
        for at in range(start[node], stop[node]):
            row = rows[at]
            rows[at] = rows[middle]
            rows[middle] = row
            middle += codes[feature[node], row] <= best_cut
        left[node] = n_nodes
        n_nodes = n_nodes + 2
        start[n_nodes - 2] = start[node]
        stop[n_nodes - 2] = middle
        start[n_nodes - 1] = middle
        stop[n_nodes - 1] = stop[node]
        depth[n_nodes - 2] = depth[n_nodes - 1] = depth[node] + 1

    return n_nodes, feature, threshold, left, value


@compiled()
def _total(
    X: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    totals = np.zeros((len(X), value.shape[1]))
    for root in roots:
        for row in range(len(X)):
            node = root
            while feature[node] >= 0:
                node = root + left[node] + (X[row, feature[node]] > threshold[node])
            for output in range(value.shape[1]):
                totals[row, output] += value[node, output]
    return totals
