"""Stratified folds that keep each patient on one side."""

import numpy as np

Split = tuple[np.ndarray, np.ndarray]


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
    _, patient_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    counts = patients_per_class(labels, patient_of_row)
    n_folds = max(2, min(n_folds, counts[counts > 0].min()))
    rarity = np.argsort(np.argsort(counts, kind="stable"))
    stratum = np.full(len(sizes), len(counts))
    np.minimum.at(stratum, patient_of_row, rarity[labels])
    rough_size = sizes * np.random.default_rng(seed).lognormal(sigma=0.3, size=len(sizes))
    fold_of_patient = np.empty(len(sizes), dtype=int)
    fold_of_patient[np.lexsort((rough_size, stratum))] = np.arange(len(sizes)) % n_folds
    return fold_of_patient[patient_of_row]


def splits_of(folds: np.ndarray) -> list[Split]:
    """Training and held-out rows of each fold. Rows of fold -1 are never held out."""
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in range(folds.max() + 1)
    ]


def hold_out(folds: np.ndarray) -> np.ndarray:
    """Keep only the first fold, for tables so large that one is enough."""
    return np.where(folds == 0, 0, -1)
