"""Choosing and scoring stacks from the pipelines' stored held-out predictions."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from automed.metrics import Predictions, mean_defined, patient_weights, selection_score
from automed.steps.stacking import Combiner
from automed.tuning.space import Rule
from automed.tuning.trial import Trial

_STANDARD_ERRORS_TO_WIN = 2.0
_DRAWS = 100


def members(pipelines: Sequence[Trial], rule: Rule, without_part: int | None = None) -> list[Trial]:
    """The pipelines that the rule takes, best first, judged without one part's rows if given."""
    by_part = np.array([trial.part_scores for trial in pipelines]).T
    if without_part is not None:
        by_part = np.delete(by_part, without_part, axis=0)
    ranked = np.argsort(-mean_defined(by_part), kind="stable")
    chosen, families = [], Counter[tuple]()
    for trial in (pipelines[at] for at in ranked[: math.ceil(rule.share * len(pipelines))]):
        family = (trial.params["classifier"], trial.params.get("view"))
        families[family] += 1
        if families[family] <= rule.per_family:
            chosen.append(trial)
    return chosen


def stacked(trials: Sequence[Trial]) -> np.ndarray:
    return np.stack([trial.predictions for trial in trials])


def cross_fit(
    pipelines: Sequence[Trial], rule: Rule, labels: np.ndarray, parts: np.ndarray, seed: int
) -> np.ndarray:
    """Predict each part with members chosen, and a meta-learner fitted, on the other parts."""
    combined = np.empty(pipelines[0].predictions.shape)
    for part in range(parts.max() + 1):
        predictions, held = stacked(members(pipelines, rule, part)), parts == part
        combiner = Combiner.fit(rule.meta, predictions[:, ~held], labels[~held], seed)
        combined[held] = combiner.predict_proba(predictions[:, held])
    return combined


class Judge:
    """Scores predictions for one study's validation rows, and tells gains from noise."""

    def __init__(
        self, metric: str, labels: np.ndarray, groups: np.ndarray, parts: np.ndarray
    ) -> None:
        self._metric, self._labels, self._groups = metric, labels, groups
        self._parts = [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]

    def part_scores(self, probabilities: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        predictions = Predictions.of(self._labels, probabilities)
        return [
            selection_score(self._metric, predictions.take(rows), weights[:, rows])
            for rows in self._parts
        ]

    def beats(self, one: Trial, other: Trial) -> bool:
        """Whether one trial leads by more than the noise of their difference, paired by patient."""
        if one.score <= other.score:
            return False
        weights = patient_weights(self._groups, _DRAWS)
        first, second = (
            mean_defined(self.part_scores(trial.predictions, weights)) for trial in (one, other)
        )
        return bool(one.score - other.score > _STANDARD_ERRORS_TO_WIN * np.std(first - second))

    def winner(self, stacks: Sequence[Trial]) -> Trial:
        """The first stack is the incumbent, and gives way only to a gain above the noise."""
        incumbent, challenger = stacks[0], max(stacks, key=lambda trial: trial.score)
        return challenger if self.beats(challenger, incumbent) else incumbent
