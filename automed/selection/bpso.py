"""Binary particle swarm optimisation."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit

from automed.selection.anova import f_statistic
from automed.selection.base import best_first, standardised
from automed.selection.wrapper import WrapperSelector

_TOP_SPEED = 4.0  # Leaves every bit a 2% chance to flip.
_FIRST_SUBSET_SIZE = 10


class BPSOSelector(WrapperSelector):
    """Search subsets with a binary particle swarm (Kennedy and Eberhart, 1997).

    Fitness is the subset's score, as in :class:`ForwardSelector`, less ``size_penalty`` a feature.
    The swarm stops after ``n_generations`` or on reaching ``target_fitness``. It searches the
    ``max_candidates`` features with the highest F statistic (``None``: all), because among
    thousands it finds subsets that fit noise.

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
        candidates = best_first(f_statistic(standardised(X), labels))[: self.max_candidates]
        scorer = self._scorer(X[:, candidates], labels, groups)

        @cache
        def fitness_of(bits: bytes) -> float:
            subset = np.flatnonzero(np.frombuffer(bits, dtype=bool))
            return scorer.score(subset) - self.size_penalty * len(subset)

        random = np.random.default_rng(self.random_state)
        shape = (self.n_particles, len(candidates))
        # Speeds decay towards this one and not to 0, which would switch on half of all features.
        rest = logit(min(0.5, _FIRST_SUBSET_SIZE / len(candidates)))
        velocity = np.zeros(shape)
        own_best, own_fitness = np.zeros(shape), np.full(self.n_particles, -np.inf)
        for _ in range(self.n_generations):
            position = random.random(shape) < expit(rest + velocity)
            position[~position.any(axis=1), 0] = True
            fitness = np.array([fitness_of(bits.tobytes()) for bits in position])
            improved = fitness > own_fitness
            own_best[improved], own_fitness[improved] = position[improved], fitness[improved]
            leader, self.fitness_ = own_best[own_fitness.argmax()], float(own_fitness.max())
            if self.target_fitness is not None and self.fitness_ >= self.target_fitness:
                break
            velocity = self.inertia * velocity
            velocity += self.cognitive * random.random(shape) * (own_best - position)
            velocity += self.social * random.random(shape) * (leader - position)
            velocity = velocity.clip(-_TOP_SPEED - rest, _TOP_SPEED - rest)
        return candidates[leader > 0]
