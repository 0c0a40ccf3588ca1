"""Distances between rows, and each row's nearest ones."""

import numpy as np

from automed.compiled import compiled


def squared_distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances between rows, of shape (len(some), len(others))."""
    distances = some @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", some, some)[:, None]
    distances += np.einsum("ij,ij->i", others, others)
    return np.maximum(distances, 0, out=distances)


def city_block_distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Sums of absolute differences between rows. SciPy's take five times as long."""
    columns = np.ascontiguousarray(others.T)
    return _city_block(np.ascontiguousarray(some), columns, some is others)


@compiled()
def _city_block(some: np.ndarray, columns: np.ndarray, symmetric: bool) -> np.ndarray:
    distances = np.zeros((len(some), columns.shape[1]), some.dtype)
    for first in range(0, len(some), 8):  # Eight rows share each pass over the columns.
        last = min(first + 8, len(some))
        if symmetric:
            width = last
        else:
            width = columns.shape[1]
        in_fours = len(columns) // 4 * 4  # Four columns share each reading and writing of a total.
        for column in range(0, in_fours, 4):
            a, b = columns[column], columns[column + 1]
            c, d = columns[column + 2], columns[column + 3]
            for row in range(first, last):
                own, totals = some[row], distances[row]
                w, x, y, z = own[column], own[column + 1], own[column + 2], own[column + 3]
                for other in range(width):
                    total = totals[other] + abs(w - a[other]) + abs(x - b[other])
                    totals[other] = total + abs(y - c[other]) + abs(z - d[other])
        for column in range(in_fours, len(columns)):
            others = columns[column]
            for row in range(first, last):
                value = some[row, column]
                totals = distances[row]
                for other in range(width):
                    totals[other] += abs(value - others[other])
    if symmetric:
        for row in range(len(some)):
            for other in range(row):
                distances[other, row] = distances[row, other]
    return distances


def batches(X: np.ndarray, n_others: int) -> list[np.ndarray]:
    """Pieces of X whose distances to ``n_others`` rows take about 16 MB."""
    return np.array_split(X, 1 + len(X) * n_others // 2_000_000)


def nearest_others(X: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each of these rows of ``X``, the ``count`` other rows that are nearest to it, in order.

    >>> nearest_others(np.array([[0.0], [1], [5], [7]]), np.array([2]), 2).tolist()
    [[3, 1]]
    """
    nearest = []
    for batch in batches(rows, len(X)):
        distances = squared_distances(X[batch], X)
        distances[np.arange(len(batch)), batch] = np.inf
        nearest.append(smallest(distances, np.arange(len(X)), count))
    return np.vstack(nearest)


@compiled()
def smallest(distances: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """For each row, the ``count`` columns ``among`` these with the least distance, in order.

    Of equal ones the earlier comes first. ``np.argpartition`` takes five times as long.
    """
    nearest = np.empty((len(distances), count), np.int64)
    least = np.empty(count)
    for row in range(len(distances)):
        for seen in range(len(among)):
            distance = distances[row, among[seen]]
            if seen >= count and distance >= least[count - 1]:
                continue
            place = min(seen, count - 1)
            while place > 0 and least[place - 1] > distance:
                least[place] = least[place - 1]
                nearest[row, place] = nearest[row, place - 1]
                place -= 1
            least[place] = distance
            nearest[row, place] = among[seen]
    return nearest
