"""Selectors that search over subsets: forward selection, and binary particle swarms."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.model_selection import check_cv, cross_val_score

from automed.selection.base import Selector, as_classes
from automed.selection.scorers import NeighbourScorer, RidgeScorer
from automed.statistics.columns import best_first, f_statistic, standardised
from automed.statistics.splits import assign_folds, splits_of

_CLOSED_FORMS: dict[str, type[RidgeScorer | NeighbourScorer]] = {
    "ridge": RidgeScorer,
    "neighbours": NeighbourScorer,
}

_TOP_SPEED = 4.0  # Leaves every bit a 2% chance to flip.
_FIRST_SUBSET_SIZE = 10
_FIRST_SIZE_FOR_NEIGHBOURS = 2


class WrapperSelector(Selector):
    estimator: Any
    cv: Any
    scoring: Any

    def _scorer(
        self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None
    ) -> "RidgeScorer | NeighbourScorer | ClassifierScorer":
        if groups is not None and groups.max() == 0:
            raise ValueError("groups holds one patient, so none can be held out.")
        if self.estimator is None or isinstance(self.estimator, str):
            if (name := self.estimator or "ridge") not in _CLOSED_FORMS:
                raise ValueError(f"estimator must be ridge, neighbours or a model, not {name!r}.")
            return _CLOSED_FORMS[name](X, labels, groups)
        if groups is not None and isinstance(self.cv, int):
            splits = splits_of(assign_folds(as_classes(labels), groups, self.cv, seed=0))
        else:
            strata = as_classes(labels)
            splits = list(check_cv(self.cv, strata, classifier=True).split(X, strata, groups))
        if groups is not None and any(np.isin(groups[a], groups[b]).any() for a, b in splits):
            raise ValueError("cv puts a patient on both sides. Give a number or a group splitter.")
        return ClassifierScorer(self.estimator, X, labels, cv=splits, scoring=self.scoring)


class ClassifierScorer:
    """Scores subsets by cross-validating any classifier."""

    def __init__(self, estimator: Any, X: np.ndarray, labels: np.ndarray, **options: Any) -> None:
        self._estimator = estimator
        self._X = X
        self._labels = labels
        self._options = options
        self._added: list[int] = []

    def score(self, subset: np.ndarray) -> float:
        columns = self._X[:, np.sort(subset)]
        return cross_val_score(
            self._estimator, columns, self._labels, error_score="raise", **self._options
        ).mean()

    def scores_with(self, candidates: np.ndarray) -> np.ndarray:
        return np.array([self.score(np.array([*self._added, feature])) for feature in candidates])

    def add(self, feature: int) -> None:
        self._added.append(feature)


class ForwardSelector(WrapperSelector):
    """Add the feature that helps most, one at a time (Whitney, 1971).

    With ``estimator="neighbours"`` a step may add a pair, if it gains more per feature.

    Parameters
    ----------
    estimator : classifier, "ridge" or "neighbours", default=None
        The model that scores a subset. The two names are fast, and leave out each patient in
        turn. "ridge", which None also means, is linear. "neighbours" is a weighted mean of near
        rows: it sees interactions and U shapes, and suits subsets of up to about five features.
    k : int, default=None
        How many features to keep. Without it, stop when none gains more than ``tol``.
    tol : float, default=0.001
        The least gain in score for which a feature is added.
    cv : int or splitter, default=5
        The folds for ``estimator``. No patient may be on both sides.
    scoring : str or callable, default=None
        A scikit-learn scorer for ``estimator``.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.
    scores_ : list of float
        The score after each step.

    Examples
    --------
    >>> from automed.selection import ForwardSelector
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> ForwardSelector(k=3).fit(X, y).get_feature_names_out().tolist()
    ['worst radius', 'worst texture', 'worst concave points']
    """

    def __init__(
        self,
        estimator: Any = None,
        k: int | None = None,
        tol: float = 1e-3,
        cv: Any = 5,
        scoring: Any = None,
    ) -> None:
        self.estimator = estimator
        self.k = k
        self.tol = tol
        self.cv = cv
        self.scoring = scoring

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> list[int]:
        scorer = self._scorer(X, labels, groups)
        candidates = np.arange(X.shape[1])
        pairs = np.empty((0, 2), dtype=int)
        if isinstance(scorer, NeighbourScorer):
            candidates, pairs = scorer.candidates, scorer.pairs
        chosen: list[int] = []
        self.scores_: list[float] = []
        while len(candidates) and len(chosen) < (self.k or X.shape[1]):
            scores = scorer.scores_with(candidates)
            step = [candidates[scores.argmax()]]
            score = scores.max()
            if chosen:
                before = self.scores_[-1]
            else:
                before = -1.0  # The neighbours' score of no features.
            if len(pairs) and ((paired := scorer.scores_with(pairs)).max() + before) / 2 > score:
                step = list(pairs[paired.argmax()])
                score = paired.max()
            if self.k is None and chosen and score - before <= self.tol * len(step):
                break
            chosen += step
            self.scores_.append(float(score))
            for feature in step:
                scorer.add(feature)
            candidates = candidates[~np.isin(candidates, step)]
            pairs = pairs[~np.isin(pairs, step).any(axis=1)]
        return chosen


class BPSOSelector(WrapperSelector):
    """Search subsets with a binary particle swarm (Kennedy and Eberhart, 1997).

    Parameters
    ----------
    estimator : classifier, "ridge" or "neighbours", default=None
        The model that scores a subset. The two names are fast, and leave out each patient in
        turn. "ridge", which None also means, is linear. "neighbours" is a weighted mean of near
        rows: it sees interactions and U shapes, and suits subsets of up to about five features.
    n_particles : int, default=20
        The size of the swarm.
    n_generations : int, default=20
        The most times that the swarm moves.
    inertia : float, default=0.9
        The share of its velocity that a particle keeps.
    cognitive : float, default=2.0
        The pull towards a particle's own best subset.
    social : float, default=2.0
        The pull towards the swarm's best subset.
    size_penalty : float, default=0.002
        A subset's fitness is its score minus this for each feature.
    target_fitness : float, default=None
        Stop on reaching this fitness.
    max_candidates : int or None, default=100
        Search only this many features, those with the highest F statistic. Among thousands, the
        swarm finds subsets that fit noise. "neighbours" makes its own, shorter list.
    cv : int or splitter, default=5
        The folds for ``estimator``. No patient may be on both sides.
    scoring : str or callable, default=None
        A scikit-learn scorer for ``estimator``.
    random_state : int or None, default=0
        The seed of the swarm.

    Attributes
    ----------
    selected_ : ndarray of int
        The positions of the kept columns, best first.
    fitness_ : float
        The fitness of the kept subset.

    Examples
    --------
    >>> from automed.selection import BPSOSelector
    >>> from sklearn.datasets import load_iris
    >>> bool(BPSOSelector().fit(*load_iris(return_X_y=True)).get_support()[3])
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        n_particles: int = 20,
        n_generations: int = 20,
        inertia: float = 0.9,
        cognitive: float = 2.0,
        social: float = 2.0,
        size_penalty: float = 0.002,
        target_fitness: float | None = None,
        max_candidates: int | None = 100,
        cv: Any = 5,
        scoring: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.n_particles = n_particles
        self.n_generations = n_generations
        self.inertia = inertia
        self.cognitive = cognitive
        self.social = social
        self.size_penalty = size_penalty
        self.target_fitness = target_fitness
        self.max_candidates = max_candidates
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state

    def _select(self, X: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        if self.estimator == "neighbours":
            scorer = self._scorer(X, labels, groups)
            assert isinstance(scorer, NeighbourScorer)
            candidates = scored = scorer.candidates
            size = _FIRST_SIZE_FOR_NEIGHBOURS
            starts = [np.isin(candidates, pair) for pair in scorer.pairs[: self.n_particles // 2]]
        else:
            candidates = best_first(f_statistic(standardised(X), labels))[: self.max_candidates]
            scorer = self._scorer(X[:, candidates], labels, groups)
            scored = np.arange(X.shape[1])
            size = _FIRST_SUBSET_SIZE
            starts = []

        @cache
        def fitness_of(bits: bytes) -> float:
            subset = np.flatnonzero(np.frombuffer(bits, dtype=bool))
            return scorer.score(scored[subset]) - self.size_penalty * len(subset)

        random = np.random.default_rng(self.random_state)
        shape = (self.n_particles, len(candidates))
        # Speeds decay towards this one and not to 0, which would switch on half of all features.
        rest = logit(min(0.5, size / len(candidates)))
        velocity = np.zeros(shape)
        own_best = np.zeros(shape)
        own_fitness = np.full(self.n_particles, -np.inf)
        for generation in range(self.n_generations):
            position = random.random(shape) < expit(rest + velocity)
            if starts and generation == 0:  # At the pairs that may matter only together.
                position[: len(starts)] = starts
            position[~position.any(axis=1), 0] = True
            fitness = np.array([fitness_of(bits.tobytes()) for bits in position])
            improved = fitness > own_fitness
            own_best[improved], own_fitness[improved] = position[improved], fitness[improved]
            leader = own_best[own_fitness.argmax()]
            self.fitness_ = float(own_fitness.max())
            if self.target_fitness is not None and self.fitness_ >= self.target_fitness:
                break
            velocity = self.inertia * velocity
            velocity += self.cognitive * random.random(shape) * (own_best - position)
            velocity += self.social * random.random(shape) * (leader - position)
            velocity = velocity.clip(-_TOP_SPEED - rest, _TOP_SPEED - rest)
        return candidates[leader > 0]
