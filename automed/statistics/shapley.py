"""SHAP values of any model, by sampled orders of its features, and which features get one.

References
----------
Štrumbelj and Kononenko, "Explaining prediction models and individual predictions with feature
contributions", Knowl Inf Syst 41:647-665, 2014.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

Score = Callable[[np.ndarray], np.ndarray]  # From rows to a column for each score of the model.

_EVALUATIONS = 640  # About this many rows are scored for each row that is explained.
_DRAWS = 20
_FEWEST_REFERENCES, _MOST_REFERENCES = 4, 32
_ROUNDING = 1e-9
_CELLS_AT_ONCE = 4_000_000

MOST_GROUPS = 75
_CORRELATED = 0.7  # Spearman's.
_CELLS, _FEWEST_PAIRS, _MOST_PAIRS = 2_000_000, 300, 2000
_CHANGED_SHARE = 0.1


class Explanation(NamedTuple):
    """For each row and score, ``base + values.sum(axis=1) + others`` is ``scores``.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_groups, n_scores)
        The SHAP value of each group of columns.
    others : ndarray of shape (n_rows, n_scores)
        The joint value of the columns that are in no group.
    base : ndarray of shape (n_rows, n_scores)
        The mean score of the reference rows.
    scores : ndarray of shape (n_rows, n_scores)
        The model's own scores.
    """

    values: np.ndarray
    others: np.ndarray
    base: np.ndarray
    scores: np.ndarray


class Explainer:
    """Turns reference rows into a patient's row, one group of columns at a time.

    A group's SHAP value is the mean step that it causes in the score. Each reference row has one
    random order, which is also run backwards. The values always add up to the score, and they are
    exact for a linear model.

    Parameters
    ----------
    score : callable
        Gives an array of shape (n_rows, n_scores) for an array of rows.
    training : ndarray
        The encoded rows that the model learned from.
    categorical : sequence of int
        The columns whose numbers stand for categories.
    groups : sequence of ndarray
        The columns that change together. The columns that remain form one more group.
    is_linear : bool, default=False
        Whether the score is linear, with a category's shares for its gap. Otherwise a gap stands
        for any of the column's values, so it takes each reference row's and has little effect.

    Examples
    --------
    >>> training = np.array([[0.0, 10], [2, 30]])
    >>> explainer = Explainer(lambda X: X @ [[3], [-1]], training, [], [[0], [1]])
    >>> explainer.explain(np.array([[2.0, 15]])).values.ravel().round(9).tolist()
    [3.0, 5.0]
    """

    def __init__(
        self,
        score: Score,
        training: np.ndarray,
        categorical: Sequence[int],
        groups: Sequence[np.ndarray],
        is_linear: bool = False,
    ) -> None:
        self._score = score
        self._is_linear = is_linear
        self._n_groups = len(groups)
        group_of = np.full(training.shape[1], len(groups))
        for number, group in enumerate(groups):
            group_of[group] = number
        self._group_of = group_of
        n_steps = group_of.max() + 1
        count = int(np.clip(_EVALUATIONS // (2 * n_steps), _FEWEST_REFERENCES, _MOST_REFERENCES))
        random = np.random.default_rng(0)
        # Of several draws, keep the one whose mean score is nearest to that of the training rows.
        draws = reference_rows(training, categorical, (_DRAWS, count), random)
        if is_linear:
            draws[..., list(categorical)] = np.nan
        starts = score(np.concatenate(draws)).reshape(_DRAWS, count, -1)
        best = (
            abs(starts.mean(axis=1) - score(_without_gaps(training, categorical)).mean(axis=0))
            .sum(axis=1)
            .argmin()
        )
        forwards = random.permuted(np.tile(np.arange(n_steps), (count, 1)), axis=1)
        self._turns = np.vstack([forwards, n_steps - 1 - forwards])  # By order and group.
        # By order, step and column. The first and last steps are the reference and the row itself.
        self._is_changed = self._turns[:, None, group_of] < np.arange(1, n_steps)[:, None]
        self._references = np.tile(draws[best], (2, 1))[:, None]
        self._starts = np.tile(starts[best], (2, 1))

    def explain(self, X: np.ndarray) -> Explanation:
        """The values of a row do not depend on the other rows."""
        scores = self._score(X)
        size = max(1, _CELLS_AT_ONCE // max(self._is_changed.size, 1))
        batches = [slice(start, start + size) for start in range(0, len(X), size)]
        values = np.concatenate([self._mean_steps(X[at], scores[at]) for at in batches])
        values[np.abs(values) < _ROUNDING] = 0  # Of a feature that the model does not use.
        base = np.broadcast_to(self._starts.mean(axis=0), scores.shape)
        others = values[:, self._n_groups :].sum(axis=1)
        return Explanation(values[:, : self._n_groups], others, base, scores)

    def _mean_steps(self, X: np.ndarray, scores: np.ndarray) -> np.ndarray:
        is_changed = self._is_changed
        if not self._is_linear:
            is_changed = is_changed & ~np.isnan(X)[:, None, None]
        mixed = np.where(is_changed, X[:, None, None], self._references)
        path = np.empty((*mixed.shape[:2], mixed.shape[2] + 2, scores.shape[1]))
        path[:, :, 0] = self._starts
        path[:, :, -1] = scores[:, None]
        if mixed.size:
            between = self._score(mixed.reshape(-1, X.shape[1]))
            path[:, :, 1:-1] = between.reshape(*mixed.shape[:3], -1)
        gaps = np.isnan(X) & ~np.isnan(self._references[0]) & (not self._is_linear)
        rows = np.flatnonzero(gaps.any(axis=1))
        if len(rows):
            ends = np.where(gaps[rows, None], self._references[:, 0], X[rows, None])
            path[rows, :, -1] = self._score(np.concatenate(ends)).reshape(*ends.shape[:2], -1)
        steps = np.take_along_axis(np.diff(path, axis=2), self._turns[None, :, :, None], axis=2)
        values = steps.mean(axis=1)
        for row in rows:  # What the model's own completions add goes to the columns that they fill.
            groups = np.unique(self._group_of[gaps[row]])
            values[row, groups] += (scores[row] - path[row, :, -1].mean(axis=0)) / len(groups)
        return values


def reference_rows(
    training: np.ndarray,
    categorical: Sequence[int],
    shape: tuple[int, int],
    random: np.random.Generator,
) -> np.ndarray:
    """Sets of rows with the training rows' exact means, and about their spread and correlations.

    ``shape`` is the number of sets and of rows in each. Each column is cut into that many equal
    parts by value. The parts' means go to the rows in the order that randomly drawn patients have
    in that column. Categories come about as often as in training.

    >>> training = np.array([[1.0, 80], [3, 60], [5, 40], [7, 20]])
    >>> sorted(reference_rows(training, [], (1, 2), np.random.default_rng(0))[0].tolist())
    [[2.0, 70.0], [6.0, 30.0]]
    """
    filled = _without_gaps(training)
    count = shape[1]
    edges = np.linspace(0, len(filled), count + 1)
    shares = np.diff(np.clip(edges[:, None] - np.arange(len(filled)), 0, 1), axis=0)
    means = shares @ np.sort(filled, axis=0) * count / len(filled)
    for column in categorical:
        if len(known := np.sort(training[~np.isnan(training[:, column]), column])):
            means[:, column] = known[((np.arange(count) + 0.5) / count * len(known)).astype(int)]
    drawn = filled[[np.resize(random.permutation(len(filled)), count) for _ in range(shape[0])]]
    # Ties are broken at random, or columns of few values would all rise together.
    order = np.lexsort((random.random(drawn.shape), drawn), axis=1).argsort(axis=1)
    return np.take_along_axis(means[None], order, axis=1)


def _without_gaps(training: np.ndarray, categorical: Sequence[int] = ()) -> np.ndarray:
    """With each column's median in its gaps, since a model is slow to average over them."""
    is_missing = np.isnan(training)
    has_gaps = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    medians = np.full(training.shape[1], np.nan)
    medians[has_gaps] = np.nanmedian(training[:, has_gaps], axis=0)
    medians[list(categorical)] = np.floor(medians[list(categorical)])
    return np.where(is_missing, medians, training)


def influence(score: Score, training: np.ndarray) -> np.ndarray:
    """A rough measure of how much the model uses each column, whatever their number.

    Pairs of shuffled rows differ in a random tenth of their cells. A column counts if its change
    predicts the direction of the score's change or, as in an interaction, only the size.
    """
    random = np.random.default_rng(0)
    n_rows, n_columns = training.shape
    shape = int(np.clip(_CELLS // n_columns, _FEWEST_PAIRS, _MOST_PAIRS)), n_columns
    first, other = random.integers(n_rows, size=(2, *shape))
    second = np.where(random.random(shape) < _CHANGED_SHARE, other, first)
    columns = np.arange(n_columns)
    ranks = _standard_ranks(training)
    training = _without_gaps(training)
    change = score(training[second, columns]) - score(training[first, columns])
    moved = ranks[second, columns] - ranks[first, columns]
    return np.maximum(abs(_correlations(moved, change)), _correlations(moved**2, change**2)).max(1)


def leading_columns(strengths: np.ndarray) -> list[np.ndarray]:
    """The strongest columns, each as a group of its own."""
    return list(np.argsort(-strengths, kind="stable")[:MOST_GROUPS, None])


def correlated_groups(
    strengths: np.ndarray, training: np.ndarray, categorical: Sequence[int]
) -> list[np.ndarray]:
    """The strongest columns, each followed by the weaker ones that correlate with it.

    A model spreads its weight over correlated features, so each alone would look unimportant.
    """
    ranks = _standard_ranks(training)
    ranks[:, list(categorical)] = 0  # Their numbers are only names.
    left = np.argsort(-strengths, kind="stable")
    groups = list[np.ndarray]()
    while len(left) and len(groups) < MOST_GROUPS:
        together = abs(ranks[:, left[0]] @ ranks)[left] >= _CORRELATED * len(ranks)
        together[0] = True
        groups.append(left[together])
        left = left[~together]
    return groups


def _standard_ranks(X: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(X).rank()
    return ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy(copy=True)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = ((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12) for X in (first, second))
    return first.T @ second / len(first)
