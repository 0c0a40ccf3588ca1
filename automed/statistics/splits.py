"""Stratified folds that keep each patient on one side, and the counts that they rest on."""

import numpy as np
import pandas as pd

Split = tuple[np.ndarray, np.ndarray]
TRAIN, VALIDATION, TEST = "train", "validation", "test"
_FEWEST_OF_A_SITE = 4  # Patients in any fold that has the site.

_FEWEST_PATIENTS = 5  # In each of two strata, at the sites that have both.


def patients_per_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A patient with mixed labels counts in each of their classes."""
    n_classes = labels.max() + 1
    pairs = np.unique(groups.astype(np.int64) * n_classes + labels)
    return np.bincount(pairs % n_classes, minlength=n_classes)


def assign_folds(
    labels: np.ndarray, groups: np.ndarray, n_folds: int, seed: int, sites: np.ndarray | None = None
) -> np.ndarray:
    """Give each row a fold. There are fewer folds than asked if a class cannot fill them.

    Patients are sorted by their rarest class, then roughly by size, and assigned in turn.
    ``StratifiedGroupKFold`` can leave a fold without a class, and takes seconds on a large table.
    With site numbers the folds are also balanced by site, unless one would then lack a class.
    """
    counts = patients_per_class(labels, np.unique(groups, return_inverse=True)[1])
    n_folds = max(2, min(n_folds, counts[counts > 0].min()))
    places, strata = _places(labels, groups, seed)
    if sites is not None:
        folds = _by_site(places, strata, sites, n_folds)
        if len(np.unique(folds * len(counts) + labels)) == n_folds * np.count_nonzero(counts):
            return folds
    return places % n_folds


def _by_site(places: np.ndarray, strata: np.ndarray, sites: np.ndarray, n_folds: int) -> np.ndarray:
    """Assign site by site, largest first, each class to the folds that have least of it.

    A small site goes into fewer folds, so that its patients can be compared with each other.
    """
    _, first_rows = np.unique(places, return_index=True)
    stratum_of, site_of = strata[first_rows], sites[first_rows]
    held = np.zeros((strata.max() + 1, n_folds), dtype=int)
    folds = np.empty_like(first_rows)
    sizes = np.bincount(site_of)
    for site in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        patients = np.flatnonzero(site_of == site)
        own_strata = np.unique(stratum_of[patients])
        emptiest = np.lexsort((held.sum(axis=0), held[own_strata[0]]))
        used = emptiest[: max(1, len(patients) // _FEWEST_OF_A_SITE)]
        for stratum in own_strata:
            dealt = patients[stratum_of[patients] == stratum]
            turns = used[np.lexsort((held.sum(axis=0)[used], held[stratum, used]))]
            folds[dealt] = np.resize(turns, len(dealt))
            held[stratum] += np.bincount(folds[dealt], minlength=n_folds)
    return folds[places]


def three_parts(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Each row's part of a 6:2:2 split. A class of two patients is in training and test."""
    places, strata = _places(labels, groups, seed)
    largest = np.zeros(strata.max() + 1, dtype=int)
    np.maximum.at(largest, strata, places)
    return np.array([TRAIN, TEST, VALIDATION, TRAIN, TRAIN])[(largest[strata] - places) % 5]


def _places(labels: np.ndarray, groups: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its patient's position in the order, and the rank of their rarest class."""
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


def comparable_sites(
    sites: np.ndarray | None, strata: np.ndarray, groups: np.ndarray
) -> np.ndarray | None:
    """A number for each row's site, or ``None`` if patients cannot be compared within sites.

    That is the case with one site, or if the sites with more than one class have too few patients.
    """
    if sites is None:
        return None
    numbers, names = pd.factorize(sites, sort=True)
    present = np.zeros((len(names), strata.max() + 1), dtype=bool)
    present[numbers, strata] = True
    mixed = (present.sum(axis=1) > 1)[numbers]
    if len(names) < 2 or not mixed.any():
        return None
    counts = patients_per_class(strata[mixed], groups[mixed])
    if np.sum(counts >= _FEWEST_PATIENTS) > 1:
        return numbers
    return None


def count_patients(groups: np.ndarray) -> int:
    return len(np.unique(groups))


def equal_shares(rows: np.ndarray) -> np.ndarray:
    """A weight for each entry, such that equal entries count once together.

    >>> equal_shares(np.array([0, 0, 1])).tolist()
    [0.5, 0.5, 1.0]
    """
    return 1 / np.bincount(rows)[rows]


def second_largest(counts: np.ndarray) -> int:
    """The second of the counts by size, or 0 if there is only one."""
    if len(counts) < 2:
        return 0
    return int(np.sort(counts)[-2])
