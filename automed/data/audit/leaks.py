"""Finding leaks: features that reveal the outcome."""

from math import lgamma, log

import numpy as np
import pandas as pd

from automed.data.audit.follow_up import FOLLOW_UP, Durations, find_follow_up
from automed.data.audit.ranks import numeric_codes
from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.tables.names import listing

_AGREEMENT = 0.97  # Balanced accuracy, which leaves room for a few slips in a copied column.
_MOST_LEVELS = 20
_MOST_NAMED = 40  # In the message, whose flag still lists them all.
_SPARE_CODES = 3  # A copy of the target may have a few more values; a patient id has many more.
_RESTATES = "restates it"


def check_leaks(data: Dataset, exempt: set[str], dropped: list[str], where: str) -> None:
    """Raise one error that names every leak among the columns that are not ``exempt``."""
    features = data.features
    outcome = data.outcome
    leaks = find_leaks(features, data.categories, dropped, outcome.follow_up_times(data.labels))
    leaks = {name: cause for name, cause in leaks.items() if name not in exempt}
    if not leaks:
        return
    causes = listing((f"'{name}' {cause}" for name, cause in leaks.items()), _MOST_NAMED)
    sentences = [
        f"{where} from columns that a new patient would not have: {causes}.",
        f'Use --drop "{",".join(leaks)}", or --keep for what is truly known {outcome.known_when}.',
    ]
    if times := [name for name, cause in leaks.items() if _is_time(features[name], cause)]:
        sentences.append(outcome.follow_up_hint(times[0]))
    for name, cause in leaks.items():
        if cause == _RESTATES and features[name].nunique() > len(data.classes) + _SPARE_CODES:
            sentences.append(f'If it names the patient, use --group "{name}".')
            break
    raise InputError(" ".join(filter(None, sentences)))


def _is_time(column: pd.Series, cause: str) -> bool:
    is_follow_up = cause == FOLLOW_UP or cause.startswith("is a time")
    return is_follow_up and column.dtype.kind == "f" and column.nunique() > 4


def find_leaks(
    features: pd.DataFrame, labels: np.ndarray, dropped: list[str], durations: Durations = None
) -> dict[str, str]:
    """Each column that restates the labels or is follow-up, with the cause."""
    names = features.columns.tolist()
    matrix, is_text = numeric_codes(features)
    leaks = find_follow_up(names, matrix, labels, dropped, durations)
    if not _beyond_chance(labels, len(names)):
        return leaks
    for cause, found in (
        ("restates it by where it is missing", _by_gaps(np.isnan(matrix), labels)),
        (_RESTATES, _by_levels(matrix, is_text, labels)),
        ("separates its classes perfectly", _by_ranges(matrix, labels) & ~is_text),
    ):
        for position in np.flatnonzero(found):
            leaks.setdefault(names[position], cause)
    return leaks


def _beyond_chance(labels: np.ndarray, columns: int) -> bool:
    """Whether there are enough rows that no noise column would separate the classes."""
    orders = lgamma(len(labels) + 1) - sum(lgamma(count + 1) for count in np.bincount(labels))
    return orders > log(1e5 * max(columns, 1))


def _by_gaps(missing: np.ndarray, labels: np.ndarray) -> np.ndarray:
    found = np.zeros(missing.shape[1], dtype=bool)
    for label in np.flatnonzero(np.bincount(labels) >= 5):
        inside, outside = missing[labels == label], missing[labels != label]
        found |= np.abs(inside.mean(axis=0) - outside.mean(axis=0)) >= 2 * _AGREEMENT - 1
        # Like a tumour's grade: often known for one class, and never for another.
        often = (~inside).sum(axis=0) >= max(len(inside) / 2, 15)
        found |= often & outside.all(axis=0) & (len(outside) >= 15)
    return found


def _by_levels(matrix: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns with few values, each of which belongs to one class."""
    steps = (np.diff(np.sort(matrix[:200], axis=0), axis=0) > 0).sum(axis=0)
    sizes = np.bincount(labels)
    found = np.zeros(matrix.shape[1], dtype=bool)
    for position in np.flatnonzero(is_text | (steps < max(_MOST_LEVELS, len(sizes)))):
        levels = pd.factorize(matrix[:, position])[0] + 1
        counts = np.bincount(
            levels * len(sizes) + labels, minlength=(levels.max() + 1) * len(sizes)
        )
        counts = counts.reshape(-1, len(sizes))
        filled = counts[1:].sum(axis=0)
        if (filled >= sizes / 2).all():
            counts = counts[1:]  # A copy of the target with gaps is still a copy.
        found[position] = _tells_class(counts)
    return found


def _tells_class(counts: np.ndarray) -> bool:
    """Whether counts by value and class determine the class. Single rows are ignored."""
    repeated = counts[counts.sum(axis=1) > 1]
    sizes = repeated.sum(axis=0)
    counted = sizes >= 5
    if counted.sum() < 2 or sizes.sum() < 0.6 * counts.sum() or len(repeated) > sizes.sum() / 4:
        return False
    wins = repeated == repeated.max(axis=1, keepdims=True)
    right = (repeated * (wins & (wins.sum(axis=1, keepdims=True) == 1))).sum(axis=0)
    return bool((right[counted] / sizes[counted]).mean() >= _AGREEMENT)


def _by_ranges(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns in which no two classes overlap, as when the label is a threshold on them."""
    lows, highs, known = [], [], np.ones(matrix.shape[1], dtype=bool)
    for label in np.unique(labels):
        values = matrix[labels == label]
        lows.append(np.fmin.reduce(values))
        highs.append(np.fmax.reduce(values))
        known &= np.isnan(values).mean(axis=0) < 0.2
    return known & (np.sort(lows, axis=0)[1:] > np.sort(highs, axis=0)[:-1]).all(axis=0)
