"""Everything that a worker needs to run any trial of a search."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from automed.data.splits import assign_folds, splits_of
from automed.metrics import check_search_metric
from automed.tuning.space import Space

FINAL = "final"
_MOST_ROWS_TO_CROSS_VALIDATE = 10_000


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
    """``studies`` gives each study's training rows: an outer fold's or, for the final one, all."""

    X: np.ndarray
    categorical: tuple[int, ...]
    labels: np.ndarray
    groups: np.ndarray
    studies: dict[str, np.ndarray]
    space: Space
    metric: str
    seed: int
    views: dict[str, np.ndarray] = field(default_factory=dict)  # Column sets that a trial may use.

    def __post_init__(self) -> None:
        check_search_metric(self.metric)

    @cached_property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def n_splits(self) -> int:
        """The most splits that a trial is fitted on."""
        return 1 if len(self.labels) > _MOST_ROWS_TO_CROSS_VALIDATE else self.space.folds

    def columns_of(self, view: str) -> np.ndarray:
        return self.views.get(view, np.arange(self.X.shape[1]))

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

    def _folds(self, rows: np.ndarray, study: str) -> np.ndarray:
        seed = self.seed_for("folds", study)
        return assign_folds(self.labels[rows], self.groups[rows], self.space.folds, seed)
