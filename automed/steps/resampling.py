"""Ways to balance the classes of the training rows, safe with a tiny minority."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from automed.data.samples import Samples

_MOST_CATEGORIES = 10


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
        X[np.ix_(rows, columns)] = donors[:, columns][pairwise_distances_argmin(X[rows], donors)]
    return X


class ClassWeights:
    """Leaves the rows as they are, and weighs each class by the inverse of its size."""

    def balance(self, X: np.ndarray, y: np.ndarray) -> Balanced:
        counts = np.bincount(y)
        return Balanced(X, y, len(y) / (np.count_nonzero(counts) * np.maximum(counts, 1)))


@dataclass(frozen=True)
class Resampler:
    """One of imbalanced-learn's samplers. If it fails, random oversampling is used instead.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer, "SMOTE: synthetic minority over-sampling technique", JAIR
    16:321-357, 2002.
    """

    method: str
    neighbors: int = 5
    random_state: int = 0

    def balance(self, X: np.ndarray, y: np.ndarray) -> Balanced:
        counts = np.unique(y, return_counts=True)[1]
        try:
            rows, labels = self.sampler(min(self.neighbors, counts.min() - 1)).fit_resample(X, y)
            kept = np.unique(labels, return_counts=True)[1]
            if len(kept) == len(counts) and kept.min() >= min(3, counts.min()):
                return Balanced(rows, labels)
        except (ValueError, RuntimeError):  # No neighbours, or nothing for ADASYN to add.
            pass
        rows, labels = replace(self, method="over").sampler(1).fit_resample(X, y)
        return Balanced(rows, labels, note=f"{self.method} was replaced by random oversampling")

    def sampler(self, neighbors: int) -> Any:
        # Slow to import, and needed only in a worker that resamples.
        from imblearn.combine import SMOTEENN, SMOTETomek
        from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
        from imblearn.under_sampling import RandomUnderSampler

        seed = {"random_state": self.random_state}
        smote = SMOTE(k_neighbors=neighbors, **seed)
        return {
            "over": RandomOverSampler(**seed),
            "under": RandomUnderSampler(**seed),
            "smote": smote,
            "borderline_smote": BorderlineSMOTE(k_neighbors=neighbors, **seed),
            "adasyn": ADASYN(n_neighbors=neighbors, **seed),
            "smote_tomek": SMOTETomek(smote=smote, **seed),
            "smote_enn": SMOTEENN(smote=smote, **seed),
        }[self.method]
