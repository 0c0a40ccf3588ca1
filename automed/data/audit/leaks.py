"""Finding leaks: features that reveal the outcome, or are known only after follow-up."""

from collections.abc import Iterator
from math import log

import numpy as np
import pandas as pd

from automed.data.audit.definitions import find_definitions, log_orders
from automed.data.audit.follow_up import FollowUpFinder, rank_correlations
from automed.data.audit.rows import numeric_codes
from automed.data.dataset import Dataset
from automed.questions import Question
from automed.statistics.columns import centred_ranks
from automed.tables.names import joined, listing

_AGREEMENT = 0.97  # Balanced accuracy, which leaves room for a few slips in a copied column.
_NEAR_COPY = 0.95  # Two readings of one measurement seldom agree better.
_MOST_LEVELS = 20
_MOST_NAMED = 40  # In the message, whose flag still lists them all.
_MOST_IN_A_LINE = 2
_SPARE_CODES = 3  # A copy of the target may have a few more values; a patient id has many more.
_RESTATES = "restates it"

_ROWS_FOR_CODES = 200  # Enough to count a column's values.
_ENOUGH_ROWS = 15  # On each side of a comparison. Fewer can agree perfectly by chance.
_FEWEST_OF_A_CLASS = 5  # A rarer class agrees with some column by chance.
_CHANCE_ORDERS = 1e5  # One table in so many may have a noise column that separates the classes.
_REPEATED_SHARE = 0.6  # Of the rows, whose value another row has too. Single rows prove nothing.
_ROWS_A_LEVEL = 4  # With fewer, a column may be the patient's id.
_MOST_GAPS = 0.2  # With more missing, the values that would overlap may be just those.
# Where so many genes reach this AUC, one that reaches 1 is only the best of them.
_MANY_MARKERS = 5
_STRONG_MARKER = 0.95


def leak_questions(
    data: Dataset, unused: pd.DataFrame, exempt: set[str], where: str
) -> Iterator[Question]:
    """One question that names every leak among the features that are not ``exempt``.

    The table's ``unused`` columns are evidence too: a dropped time still shows its event.
    """
    features = data.features
    outcome = data.outcome
    duration = next(iter(outcome.follow_up_times(data.labels).values()), None)
    found, times = find_leaks(
        pd.concat([features, unused], axis=1),
        data.categories,
        duration,
        outcome.amounts(data.labels),
    )
    leaks = {name: found[name] for name in features if name in found and name not in exempt}
    if not leaks:
        return
    items = [f"'{name}' {cause}" for name, cause in leaks.items()]
    causes = f"{listing(items)}."
    if len(items) > _MOST_IN_A_LINE:
        causes = listing((f"\n   {item}" for item in items), _MOST_NAMED) + ".\n  "
    advice = [f"Use --keep for any that is truly known {outcome.known_when}."]
    advice += [outcome.follow_up_hint(name) for name in times if name in leaks][:1]
    for name, cause in leaks.items():
        if cause == _RESTATES and features[name].nunique() > len(data.classes) + _SPARE_CODES:
            advice.append(f'If it names the patient, use --group "{name}".')
            break
    yield Question(
        f"{where} from columns that a new patient would not have: {causes}",
        {"drop": list(leaks)},
        " ".join(filter(None, advice)),
        leaks,
    )


def find_leaks(
    columns: pd.DataFrame,
    labels: np.ndarray,
    duration: np.ndarray | None = None,
    amounts: np.ndarray | None = None,
) -> tuple[dict[str, str], list[str]]:
    """Each column that reveals the labels or is follow-up, with its cause; and the times.

    ``amounts`` has the outcome as numbers, if it is ordered.
    """
    names = columns.columns.tolist()
    matrix, is_text = numeric_codes(columns)
    finder = FollowUpFinder(names, matrix, is_text, labels, duration, is_event=amounts is None)
    follow_up = finder.find()
    if log_orders(labels) <= log(_CHANCE_ORDERS * max(len(names), 1)):
        return follow_up, finder.times  # With so few rows, noise could separate the classes.
    restating: dict[str, str] = {}
    if amounts is not None:
        likeness = np.abs(rank_correlations(matrix, amounts))
        for at in np.flatnonzero(likeness > _NEAR_COPY):
            restating[names[at]] = f"is a near copy of it (rank correlation {likeness[at]:.2f})"
    for cause, found in (
        ("restates it by where it is missing", _by_gaps(np.isnan(matrix), labels)),
        (_RESTATES, _by_levels(matrix, is_text, labels)),
        ("separates its classes perfectly", _by_ranges(matrix, labels) & ~is_text),
    ):
        for position in np.flatnonzero(found):
            restating.setdefault(names[position], cause)
    others = np.flatnonzero(~np.isin(names, [*restating, *finder.times]))
    leaks = follow_up | restating
    if labels.max() == 1:
        for definition in find_definitions(matrix, is_text, others, labels == 1):
            parts = [names[at] for at in definition.columns]
            if len(parts) > 1:
                rule = joined([f"'{name}'" for name in parts])
                cause = f"helps to define it (a rule on {rule} is {definition.agreement:.0%} right)"
                leaks |= dict.fromkeys(parts, cause)
            elif not _has_many_markers(matrix, labels):
                leaks[parts[0]] = "separates its classes, but for a slip"
    return leaks, finder.times


def _has_many_markers(matrix: np.ndarray, labels: np.ndarray) -> bool:
    """Whether it is a table of genes or the like, in which the disease is plain to see."""
    if matrix.shape[1] < len(matrix):
        return False
    is_first = labels == 0
    leads = np.abs(is_first @ centred_ranks(matrix)) / (is_first.sum() * np.sum(~is_first))
    return bool(np.sum(leads + 0.5 > _STRONG_MARKER) > _MANY_MARKERS)


def _by_gaps(missing: np.ndarray, labels: np.ndarray) -> np.ndarray:
    found = np.zeros(missing.shape[1], dtype=bool)
    for label in np.flatnonzero(np.bincount(labels) >= _FEWEST_OF_A_CLASS):
        inside = missing[labels == label]
        outside = missing[labels != label]
        found |= np.abs(inside.mean(axis=0) - outside.mean(axis=0)) >= 2 * _AGREEMENT - 1
        # Like a tumour's grade: often known for one class, and never for another.
        filled = (~inside).sum(axis=0)
        beyond_chance = log(_CHANCE_ORDERS * missing.shape[1]) / log(len(labels) / len(inside))
        often = filled >= max(min(len(inside) / 2, beyond_chance), _ENOUGH_ROWS)
        found |= often & outside.all(axis=0) & (len(outside) >= _ENOUGH_ROWS)
    return found


def _by_levels(matrix: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns with few values, each of which belongs to one class."""
    steps = (np.diff(np.sort(matrix[:_ROWS_FOR_CODES], axis=0), axis=0) > 0).sum(axis=0)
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
    counted = sizes >= _FEWEST_OF_A_CLASS
    if (
        counted.sum() < 2
        or sizes.sum() < _REPEATED_SHARE * counts.sum()
        or len(repeated) > sizes.sum() / _ROWS_A_LEVEL
    ):
        return False
    wins = repeated == repeated.max(axis=1, keepdims=True)
    right = (repeated * (wins & (wins.sum(axis=1, keepdims=True) == 1))).sum(axis=0)
    return bool((right[counted] / sizes[counted]).mean() >= _AGREEMENT)


def _by_ranges(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns in which no two classes overlap, as when the label is a threshold on them."""
    lows = []
    highs = []
    has_value = np.ones(matrix.shape[1], dtype=bool)
    for label in np.unique(labels):
        values = matrix[labels == label]
        lows.append(np.fmin.reduce(values))
        highs.append(np.fmax.reduce(values))
        has_value &= np.isnan(values).mean(axis=0) < _MOST_GAPS
    apart = has_value & (np.sort(lows, axis=0)[1:] > np.sort(highs, axis=0)[:-1]).all(axis=0)
    return apart & (apart.any() and not _has_many_markers(matrix, labels))
