"""Ways to balance the classes of the training rows, safe with a tiny minority."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from automed.data.samples import Samples
from automed.statistics.neighbours import batches, nearest_others, squared_distances

_MOST_CATEGORIES = 10
# A row is on the border if half or more of these, but not all, are of another class.
_BORDER_NEIGHBOURS = 10
_EDITING_NEIGHBOURS = 3


class Balanced(NamedTuple):
    """The rows to train on, a weight for each class, and a note if the method was replaced."""

    X: np.ndarray
    y: np.ndarray
    class_weights: np.ndarray | None = None
    note: str | None = None


def balance(resampler: Any, samples: Samples) -> tuple[Samples, np.ndarray | None, str | None]:
    """The rows to train on after one of ours or imbalanced-learn's, with any weights and note."""
    if hasattr(resampler, "balance"):
        X, y, weights, note = resampler.balance(samples.X, samples.labels)
    else:
        X, y, weights, note = Balanced(*resampler.fit_resample(samples.X, samples.labels))
    if X is samples.X:
        return samples, weights, note
    return Samples(_with_real_categories(X, y, samples), y, forced=samples.forced), weights, note


def _with_real_categories(X: np.ndarray, y: np.ndarray, real: Samples) -> np.ndarray:
    """A synthetic row between categories takes those of the nearest real row of its class.

    A column with few distinct values is a category, whether it was text or is a grade or a 0/1.
    All come from one row, so that the 0/1 columns of one text column still agree.
    """
    counts = 1 + np.count_nonzero(np.diff(np.sort(real.X, axis=0), axis=0), axis=0)
    columns = np.flatnonzero(counts <= min(_MOST_CATEGORIES, max(3, len(real) // 3)))
    between = np.zeros(len(X), dtype=bool)
    for column in columns:
        between |= ~np.isin(X[:, column], real.X[:, column])
    for label in np.unique(y[between]):
        rows = np.flatnonzero(between & (y == label))
        donors = real.X[real.labels == label]
        X[np.ix_(rows, columns)] = donors[:, columns][_nearest(X[rows], donors)]
    return X


def _nearest(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    parts = batches(some, len(others))
    return np.concatenate([squared_distances(part, others).argmin(axis=1) for part in parts])


class ClassWeights:
    """Leaves the rows as they are, and weighs each class by the inverse of its size."""

    def balance(self, X: np.ndarray, y: np.ndarray) -> Balanced:
        counts = np.bincount(y)
        return Balanced(X, y, len(y) / (np.count_nonzero(counts) * np.maximum(counts, 1)))


@dataclass(frozen=True)
class Resampler:
    """Makes the classes about equally large. If that fails, random oversampling is used instead.

    A seed gives the same rows as in imbalanced-learn, whose checks of the input take longer than
    the resampling itself.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer, "SMOTE: synthetic minority over-sampling technique", JAIR
    16:321-357, 2002.
    Han, Wang and Mao, "Borderline-SMOTE", ICIC 2005.
    He, Bai, Garcia and Li, "ADASYN", IJCNN 2008.
    Batista, Prati and Monard, "A study of the behavior of several methods for balancing machine
    learning training data", SIGKDD Explor 6:20-29, 2004, for SMOTE-Tomek and SMOTE-ENN.
    """

    method: str
    neighbors: int = 5
    random_state: int = 0

    def balance(self, X: np.ndarray, y: np.ndarray) -> Balanced:
        counts = np.unique(y, return_counts=True)[1]
        with suppress(_CannotResample):
            rows, labels = self._resampled(X, y, min(self.neighbors, counts.min() - 1))
            kept = np.unique(labels, return_counts=True)[1]
            if len(kept) == len(counts) and kept.min() >= min(3, counts.min()):
                return Balanced(rows, labels)
        rows, labels = replace(self, method="over")._resampled(X, y, 0)
        return Balanced(rows, labels, note=f"{self.method} was replaced by random oversampling")

    def _resampled(self, X: np.ndarray, y: np.ndarray, neighbors: int) -> tuple[np.ndarray, ...]:
        random = np.random.RandomState(self.random_state)
        members = [np.flatnonzero(y == label) for label in np.unique(y)]
        sizes = [len(rows) for rows in members]
        if self.method == "under":
            kept = np.concatenate(_undersampled(members, random))
            return X[kept], y[kept]
        if self.method == "over":
            copies = [random.choice(rows, max(sizes) - len(rows)) for rows in members]
            kept = np.concatenate([np.arange(len(y)), *copies])
            return X[kept], y[kept]

        features, labels = [X], [y]
        for rows in members:
            if lacking := max(sizes) - len(rows):
                if self.method != "adasyn":
                    random.seed(self.random_state)
                features.append(self._synthetic(X, y, rows, lacking, neighbors, random))
                labels.append(np.full(len(features[-1]), y[rows[0]]))
        X, y = np.vstack(features), np.concatenate(labels)
        if clean := _CLEANERS.get(self.method):
            kept = clean(X, y)
            return X[kept], y[kept]
        return X, y

    def _synthetic(
        self,
        X: np.ndarray,
        y: np.ndarray,
        rows: np.ndarray,
        count: int,
        neighbors: int,
        random: np.random.RandomState,
    ) -> np.ndarray:
        """About ``count`` points, each between one of a class's ``rows`` and a near one of them."""
        own = X[rows]
        origins = np.arange(len(rows))
        if self.method == "borderline_smote":
            foreign = _foreign_neighbours(X, y, rows, _BORDER_NEIGHBOURS)
            origins = origins[(foreign >= _BORDER_NEIGHBOURS / 2) & (foreign < _BORDER_NEIGHBOURS)]
            if not len(origins):
                return own[:0]
        if neighbors < 1:
            raise _CannotResample
        if self.method == "adasyn":  # More points where the other classes are near.
            foreign = _foreign_neighbours(X, y, rows, neighbors) / neighbors
            starts = np.repeat(origins, np.rint(foreign / (foreign.sum() or 1) * count).astype(int))
            if not len(starts):
                raise _CannotResample
            ranks = random.randint(neighbors, size=len(starts))
        else:
            starts, ranks = divmod(random.randint(len(origins) * neighbors, size=count), neighbors)
        ends = own[nearest_others(own, origins, neighbors)[starts, ranks]]
        begins = own[origins[starts]]
        return begins + random.uniform(size=(len(starts), 1)) * (ends - begins)


class _CannotResample(Exception):
    """There are too few rows, or the method finds nothing to add."""


def _undersampled(members: list[np.ndarray], random: np.random.RandomState) -> list[np.ndarray]:
    rarest = min(members, key=len)
    return [
        rows if rows is rarest else random.choice(rows, len(rarest), replace=False)
        for rows in members
    ]


def _foreign_neighbours(X: np.ndarray, y: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """How many of each row's ``count`` nearest neighbours are of another class."""
    if count >= len(X):
        raise _CannotResample
    return np.sum(y[nearest_others(X, rows, count)] != y[rows, None], axis=1)


def _without_tomek_links(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The rows that remain without each pair of two classes that are each other's nearest."""
    every = np.arange(len(X))
    nearest = nearest_others(X, every, 1)[:, 0]
    return np.flatnonzero((y[nearest] == y) | (nearest[nearest] != every))


def _edited(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The rows whose nearest neighbours are all of their own class, class by class."""
    by_class = np.argsort(y, kind="stable")
    return by_class[_foreign_neighbours(X, y, by_class, _EDITING_NEIGHBOURS) == 0]


_CLEANERS = {"smote_tomek": _without_tomek_links, "smote_enn": _edited}
