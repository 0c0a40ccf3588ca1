"""Stratified folds that keep each patient on one side."""

import numpy as np

Split = tuple[np.ndarray, np.ndarray]
TRAIN, VALIDATION, TEST = "train", "validation", "test"


def patients_per_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A patient with mixed labels counts in each of their classes."""
    n_classes = labels.max() + 1
    pairs = np.unique(groups.astype(np.int64) * n_classes + labels)
    return np.bincount(pairs % n_classes, minlength=n_classes)


def assign_folds(labels: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Give each row a fold. There are fewer folds than asked if a class cannot fill them.

    Patients are sorted by their rarest class, then roughly by size, and dealt out like cards.
    ``StratifiedGroupKFold`` can leave a fold without a class, and takes seconds on a large table.
    """
    counts = patients_per_class(labels, np.unique(groups, return_inverse=True)[1])
    n_folds = max(2, min(n_folds, counts[counts > 0].min()))
    return _places(labels, groups, seed)[0] % n_folds


def three_parts(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Each row's part of a 6:2:2 split. Of a class's two patients, one trains and one tests."""
    places, strata = _places(labels, groups, seed)
    largest = np.zeros(strata.max() + 1, dtype=int)
    np.maximum.at(largest, strata, places)
    return np.array([TRAIN, TEST, VALIDATION, TRAIN, TRAIN])[(largest[strata] - places) % 5]


def _places(labels: np.ndarray, groups: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its patient's place in the deal, and the rank of their rarest class."""
    _, patient_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    counts = patients_per_class(labels, patient_of_row)
    rarity = np.argsort(np.argsort(counts, kind="stable"))
    stratum = np.full(len(sizes), len(counts))
    np.minimum.at(stratum, patient_of_row, rarity[labels])
    rough_size = sizes * np.random.default_rng(seed).lognormal(sigma=0.3, size=len(sizes))
    return np.argsort(np.lexsort((rough_size, stratum)))[patient_of_row], stratum[patient_of_row]


def splits_of(folds: np.ndarray) -> list[Split]:
    """Training and held-out rows of each fold. Rows of fold -1 are never held out."""
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in range(folds.max() + 1)
    ]


def hold_out(folds: np.ndarray) -> np.ndarray:
    """Keep only the first fold, for tables so large that one is enough."""
    return np.where(folds == 0, 0, -1)
