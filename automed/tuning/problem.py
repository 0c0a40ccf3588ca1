"""Everything that a worker needs to run and score any trial of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from automed.data.samples import Samples
from automed.outcomes.base import Outcome
from automed.outcomes.metric import Metric, Predictions
from automed.statistics.intervals import mean_defined, patient_weights
from automed.statistics.splits import assign_folds, comparable_sites, splits_of
from automed.steps.recipe import MEDIAN, Choice, preparation_step
from automed.tuning.space import Space
from automed.tuning.trial import Trial

USUAL_PREPARATION = tuple(map(preparation_step, ("missing", "imputation", "screen")))
_MOST_ROWS_TO_CROSS_VALIDATE = 10_000

_STANDARD_ERRORS_TO_DIFFER = 2.0
_STANDARD_ERRORS_TO_WIN = 3.5  # At 2, the luckiest of seven stacks won on one table in nine.
_DRAWS = 100


@dataclass(frozen=True)
class Validation:
    """How one study scores its trials. All rows are positions in the whole table.

    ``rows`` are those that get a held-out prediction, in the order of ``splits``. ``parts`` divides
    them by patient for cross-fitting stacks: these are the folds, or slices of a single hold-out.
    """

    splits: list[tuple[np.ndarray, np.ndarray]]
    rows: np.ndarray
    parts: np.ndarray


@dataclass(frozen=True)
class Problem:
    """``studies`` gives each study's training rows: an outer fold's or, for the final one, all.

    Every pipeline begins with the steps of ``preparation``. A trial may keep to one of the
    ``feature_sets``, which hold column positions. ``is_former`` is for a stored search of an
    earlier engine, whose kernels and quantiles kept rows and whose gaps had one filling.
    """

    samples: Samples
    outcome: Outcome
    studies: dict[str, np.ndarray]
    space: Space
    metric_name: str
    seed: int
    feature_sets: dict[str, np.ndarray] = field(default_factory=dict)
    preparation: tuple[Choice, ...] = USUAL_PREPARATION
    is_former: bool = False

    def __post_init__(self) -> None:
        self.outcome.search_metric(self.metric_name)

    @property
    def metric(self) -> Metric:
        return self.outcome.metrics[self.metric_name]

    @property
    def labels(self) -> np.ndarray:
        return self.samples.labels

    @property
    def groups(self) -> np.ndarray:
        return self.samples.groups

    @cached_property
    def imputers(self) -> list[str]:
        """Those that a trial chooses from; none if the choice would make no difference."""
        if self.space.imputer == [MEDIAN] or not np.isnan(self.samples.X).any():
            return []
        return list(self.space.imputer)

    def with_samples(self, **changes: Any) -> Self:
        return replace(self, samples=replace(self.samples, **changes))

    def only(self, columns: tuple[int, ...]) -> Self:
        """The same rows and folds, with only the columns at these positions."""
        space = self.space.adapted(len(self.labels), len(columns), self.outcome.kind)
        return replace(self, samples=self.samples.only(columns), space=space, feature_sets={})

    @property
    def n_splits(self) -> int:
        """The most splits that a trial is fitted on."""
        if len(self.labels) > _MOST_ROWS_TO_CROSS_VALIDATE:
            return 1
        return self.space.folds

    def columns_of(self, feature_set: str) -> np.ndarray:
        columns = self.feature_sets.get(feature_set, np.arange(self.samples.X.shape[1]))
        return np.append(columns, np.setdiff1d(self.samples.forced or (), columns).astype(int))

    def seed_for(self, *purpose: str | int) -> int:
        """A seed that depends on the run's seed and the purpose, and on nothing else."""
        entropy = [self.seed, *repr(purpose).encode("utf-8")]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)

    def validation(self, study: str) -> Validation:
        rows = self.studies[study]
        folds = self._folds(rows, study)
        splits = [(rows[train], rows[held]) for train, held in splits_of(folds)]
        if self.n_splits == 1:
            return Validation(splits[:1], splits[0][1], self._folds(splits[0][1], study))
        return Validation(splits, np.concatenate([held for _, held in splits]), np.sort(folds))

    def compared_sites(self, rows: np.ndarray) -> np.ndarray | None:
        """These rows' site numbers, if they can be ranked within sites."""
        sites = self.samples.sites
        strata = self.outcome.strata(self.labels[rows])
        if sites is None:
            return None
        return comparable_sites(sites[rows], strata, self.groups[rows])

    def _folds(self, rows: np.ndarray, study: str) -> np.ndarray:
        seed = self.seed_for("folds", study)
        strata = self.outcome.strata(self.labels[rows])
        groups = self.groups[rows]
        return assign_folds(strata, groups, self.space.folds, seed, self.compared_sites(rows))


class Scorer:
    """Where sites are known, a metric that ranks compares only patients of one site."""

    def __init__(self, problem: Problem, validation: Validation) -> None:
        rows, parts = validation.rows, validation.parts
        self._outcome = problem.outcome
        self._metric = problem.metric
        self._labels = problem.labels[rows]
        self._groups = problem.groups[rows]
        self._sites = problem.compared_sites(rows)
        self._parts = [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]

    def part_scores(self, predicted: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        predictions = self._predictions(predicted)
        return [self._metric.score(predictions.take(at), weights[:, at]) for at in self._parts]

    def logged_metrics(self, predicted: np.ndarray) -> dict[str, float]:
        predictions = self._predictions(predicted)
        metrics = self._outcome.metrics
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
        first = stacks[0]
        best = max(stacks, key=lambda trial: trial.score)
        if self.beats(best, first, _STANDARD_ERRORS_TO_WIN):
            return best
        return first

    def _predictions(self, predicted: np.ndarray) -> Predictions:
        return self._outcome.predictions(self._labels, predicted, sites=self._sites)
