"""Finding the few columns that an outcome was worked out from, as a composite from its parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lgamma, log

import numpy as np
from scipy.special import expit

from automed.data.audit.rows import likeliest
from automed.statistics.columns import count_distinct, standardised

_MOST_COLUMNS = 200  # Of a wide table, the likeliest are searched.
_MOST_ROWS_A_CLASS = 500
_MOST_TERMS = 6  # Of a sum, such as a score of five criteria.
_MOST_CUTS = 4  # Of a list of rules.
_MOST_DEFINITIONS = 3
_MOST_LEVELS = 10  # A column with more values is a measurement, or text with too many categories.
_AGREEMENT = 0.99  # Balanced accuracy, which leaves room for a slip.
_RIVAL_AGREEMENT = 0.93  # If other measurements come this close, the disease is only easy to see.
_CHANCE = 1e-5
_NEWTON_STEPS = 20
_RIDGE = 1e-4  # Keeps coefficients finite where the classes are separated.


@dataclass(frozen=True)
class Definition:
    """The columns' positions, and the balanced accuracy of the best rule found on them."""

    columns: list[int]
    agreement: float


def log_orders(labels: np.ndarray) -> float:
    """The logarithm of the number of ways to deal these labels to the rows."""
    return lgamma(len(labels) + 1) - sum(lgamma(count + 1) for count in np.bincount(labels))


def find_definitions(
    matrix: np.ndarray, is_text: np.ndarray, among: np.ndarray, is_case: np.ndarray
) -> Iterator[Definition]:
    """Sets of the columns ``among`` that give the class of all rows, or of all but a slip.

    The rule is a threshold on a weighted sum or product, or a short list of thresholds on one
    column each. It must be too simple to fit so many rows by chance.
    """
    random = np.random.default_rng(0)
    sides = (random.permutation(np.flatnonzero(is_case == side)) for side in (False, True))
    rows = np.concatenate([each[:_MOST_ROWS_A_CLASS] for each in sides])
    matrix, is_case = matrix[rows], is_case[rows]
    among = likeliest(among, matrix, _MOST_COLUMNS)
    for _ in range(_MOST_DEFINITIONS):
        found = _best(matrix, is_text, among, is_case)
        description = len(found.columns) * log(len(rows) * max(len(among), 1)) - log(_CHANCE)
        if found.agreement < _AGREEMENT or description > log_orders(is_case.astype(int)):
            return
        among = np.setdiff1d(among, found.columns)
        are_measured = count_distinct(matrix[:, found.columns]).max() > _MOST_LEVELS
        if are_measured and _best(matrix, is_text, among, is_case).agreement > _RIVAL_AGREEMENT:
            return
        yield found


@np.errstate(all="ignore")
def _best(
    matrix: np.ndarray, is_text: np.ndarray, among: np.ndarray, is_case: np.ndarray
) -> Definition:
    terms, owners = _terms(matrix, is_text, among)
    if not len(owners):
        return Definition([], 0)
    logarithms = np.log(terms, out=terms.copy(), where=(terms > 0).all(axis=0))
    rules = [_best_sum(each, is_case) for each in (terms, logarithms)]
    rules.append(_best_list(terms, is_case))
    best = max(rules, key=lambda rule: (min(rule.agreement, _AGREEMENT), -len(rule.columns)))
    return Definition(np.unique(owners[best.columns]).tolist(), best.agreement)


def _terms(
    matrix: np.ndarray, is_text: np.ndarray, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers without gaps and an indicator for each category, and the column that each is from."""
    terms, owners = [], []
    for at in among:
        values = matrix[:, at]
        levels = np.unique(values[~np.isnan(values)])
        if is_text[at] and len(levels) <= _MOST_LEVELS:
            own = [values == level for level in levels]
        elif not is_text[at] and len(levels) > 1:
            own = [np.nan_to_num(values, nan=np.nanmedian(values))]
        else:
            own = []
        terms += own
        owners += [at] * len(own)
    return np.array(terms, dtype=float).T, np.array(owners, dtype=int)


def _best_sum(terms: np.ndarray, is_case: np.ndarray) -> Definition:
    """Logistic regression, by forward selection on the score test, less any spare terms."""
    terms = standardised(terms)
    chosen: list[int] = []
    design, risks = _logistic(terms[:, chosen], is_case)
    while len(chosen) < min(_MOST_TERMS, terms.shape[1]) and _agreement(risks, is_case) < 1:
        roots = np.sqrt(risks * (1 - risks))[:, None]
        basis = np.linalg.qr(roots * design)[0]
        variances = np.sum((roots * terms) ** 2, 0) - np.sum((basis.T @ (roots * terms)) ** 2, 0)
        scores = ((is_case - risks) @ terms) ** 2 / (variances + _RIDGE)
        scores[chosen] = -1
        chosen.append(int(scores.argmax()))
        design, risks = _logistic(terms[:, chosen], is_case)
    agreement = _agreement(risks, is_case)
    for spare in reversed(list(chosen) if agreement >= _AGREEMENT else []):
        others = [at for at in chosen if at != spare]
        without = _agreement(_logistic(terms[:, others], is_case)[1], is_case)
        if without >= _AGREEMENT and not _implies_a_class(terms[:, spare], is_case):
            chosen, agreement = others, without
    return Definition(chosen, agreement)


def _implies_a_class(term: np.ndarray, is_case: np.ndarray) -> bool:
    """As a rare component does, though the rule would be nearly right without it."""
    rows = term == term.max()
    return len(np.unique(term)) == 2 and len(np.unique(is_case[rows])) == 1


def _logistic(terms: np.ndarray, is_case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The design matrix, and each row's fitted risk."""
    design = np.column_stack([np.ones(len(terms)), terms])
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        risks = expit(design @ weights)
        curvature = (design.T * risks * (1 - risks)) @ design + _RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, (is_case - risks) @ design - _RIDGE * weights)
    return design, expit(design @ weights)


def _agreement(risks: np.ndarray, is_case: np.ndarray) -> float:
    return float(np.mean(risks[is_case] > 0.5) + np.mean(risks[~is_case] <= 0.5)) / 2


def _best_list(terms: np.ndarray, is_case: np.ndarray) -> Definition:
    """Each rule takes the longest end of a column that holds one class. The rest get one class.

    References
    ----------
    Rivest, "Learning decision lists", Machine Learning 2:229-246, 1987.
    """
    both_ways = np.hstack([terms, -terms])
    left = np.ones(len(terms), dtype=bool)
    chosen: list[int] = []
    while len(chosen) < _MOST_CUTS and is_case[left].any() and not is_case[left].all():
        ends = [
            left[:, None] & (both_ways > both_ways[left & other].max(axis=0))
            for other in (is_case, ~is_case)
        ]
        pure = np.hstack(ends)
        best = int(pure.sum(axis=0).argmax())
        chosen.append(best % terms.shape[1])
        left &= ~pure[:, best]
    missed = min(left[is_case].mean(), left[~is_case].mean())
    return Definition(chosen, 1 - missed / 2)
