"""Scoring a study's trials on its validation rows, and testing whether a gain exceeds noise."""

from collections.abc import Sequence

import numpy as np

from automed.outcomes.metric import Predictions
from automed.statistics.intervals import mean_defined, patient_weights
from automed.tuning.problem import Problem, Validation
from automed.tuning.trial import Trial

_STANDARD_ERRORS_TO_DIFFER = 2.0
_STANDARD_ERRORS_TO_WIN = 3.5  # At 2, the luckiest of seven stacks won on one table in nine.
_DRAWS = 100


class Scorer:
    """Where sites are known, a metric that ranks compares only patients of one site."""

    def __init__(self, problem: Problem, validation: Validation) -> None:
        rows, parts = validation.rows, validation.parts
        self._outcome, self._metric = problem.outcome, problem.metric
        self._labels, self._groups = problem.labels[rows], problem.groups[rows]
        self._sites = problem.compared_sites(rows)
        self._parts = [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]

    def part_scores(self, predicted: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        predictions = self._predictions(predicted)
        return [self._metric.score(predictions.take(at), weights[:, at]) for at in self._parts]

    def logged_metrics(self, predicted: np.ndarray) -> dict[str, float]:
        predictions, metrics = self._predictions(predicted), self._outcome.metrics
        return {name: float(metrics[name](predictions)[0]) for name in self._outcome.trial_metrics}

    def beats(self, one: Trial, other: Trial, errors: float = _STANDARD_ERRORS_TO_DIFFER) -> bool:
        """Whether one trial leads by more than the noise of their difference, paired by patient."""
        if one.score <= other.score:
            return False
        weights = patient_weights(self._groups, _DRAWS)
        first, second = (
            mean_defined(self.part_scores(trial.predictions, weights)) for trial in (one, other)
        )
        return bool(one.score - other.score > errors * np.std(first - second))

    def winner(self, stacks: Sequence[Trial]) -> Trial:
        """The first stack, unless the best one beats it by more than the noise."""
        first, best = stacks[0], max(stacks, key=lambda trial: trial.score)
        return best if self.beats(best, first, _STANDARD_ERRORS_TO_WIN) else first

    def _predictions(self, predicted: np.ndarray) -> Predictions:
        return self._outcome.predictions(self._labels, predicted, sites=self._sites)
