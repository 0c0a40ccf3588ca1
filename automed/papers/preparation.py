"""What the papers do before validation: split, clean and transform the rows."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from automed.data.samples import Samples
from automed.errors import InputError
from automed.statistics.splits import Split, assign_folds
from automed.steps.recipe import Params
from automed.steps.scaling import TukeyFences
from automed.tuning.fold_cache import FoldCache, Stage
from automed.tuning.problem import Problem

STUDY = "training"
_FEWEST_PATIENTS = 3  # Of a class: a stack needs folds within its folds.


def divided(problem: Problem, rows: np.ndarray, share: float, seed: int) -> Split:
    """A stratified split of these rows that holds out about ``share`` of their groups."""
    n_folds = Fraction(share).limit_denominator(10).denominator
    folds = assign_folds(problem.labels[rows], problem.groups[rows], n_folds, seed)
    held = folds > folds.max() - max(1, round(share * (folds.max() + 1)))
    return rows[~held], rows[held]


def without_outliers(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """The rows with no value outside Tukey's fences, which are computed from these rows."""
    numbers = np.delete(problem.samples.X[rows], problem.samples.categorical, axis=1)
    fenced = TukeyFences().fit(numbers, problem.labels[rows]).transform(numbers)
    kept = rows[~(np.abs(fenced - numbers) > 0).any(axis=1)]
    labels, groups = problem.labels[kept], problem.groups[kept]
    if min(len(np.unique(groups[labels == label])) for label in (0, 1)) < _FEWEST_PATIENTS:
        raise InputError(
            f"The paper removes each row that has an outlier, which leaves {len(kept):,} of "
            f"{len(rows):,} rows and too few of one class. Give more patients, or use --drop to "
            f"keep fewer than these {numbers.shape[1]:,} features; the paper had nine."
        )
    return kept


def transformed(problem: Problem, test: np.ndarray, steps: Params) -> tuple[Problem, Stage]:
    """The problem after these steps were fitted on all of its study's rows, as a paper may do.

    Any validation within the new study leaks. The ``test`` rows are only transformed; they follow
    the study's rows in the new problem.
    """
    train = problem.studies[STUDY]
    stage = FoldCache(problem).transform(STUDY, train, test, steps)
    # SMOTE appends its rows, which belong to no patient.
    made_up = problem.groups.max() + 1 + np.arange(len(stage.train) - len(train))
    samples = Samples(
        np.vstack([stage.train.X, stage.held_out.X]),
        np.concatenate([stage.train.labels, problem.labels[test]]),
        np.concatenate([problem.groups[train], made_up, problem.groups[test]]),
    )
    studies = {STUDY: np.arange(len(stage.train))}
    return replace(problem, samples=samples, studies=studies, feature_sets={}), stage
