"""A permutation test: the whole nested search again, on shuffled outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from automed.assessment.nested import held_out_rows, outer_folds, outer_studies
from automed.data.dataset import Dataset
from automed.facts.estimates import PermutationTest
from automed.outcomes.base import HeldOut
from automed.processes import Worker, results_in_order
from automed.statistics.agreement import permutation_p
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.trial import Trial
from automed.tuning.workers import inline_worker
from automed.tuning.workspace import Workspace


@dataclass(frozen=True)
class Design:
    """What a shuffled search has in common with the real one, besides its problem."""

    n_trials: int
    n_folds: int | None
    repeats: int
    by_site: bool = False


def shuffled_values(
    workers: Sequence[Worker], design: Design, numbers: range
) -> Iterator[float | None]:
    """The headline metric of these permutations. Each depends only on its number and the seed."""
    return results_in_order(workers, [partial(_search, design, number) for number in numbers])


def permutation_test(winner: HeldOut, values: list[float | None]) -> PermutationTest:
    """The real search's headline metric against the ``values`` of the shuffled ones."""
    outcome = winner.outcome
    leads = winner.measure(outcome.headline)[0] - np.array(values, dtype=float)
    return PermutationTest(p=permutation_p(outcome.headline_metric.sign * leads), values=values)


def shuffled_labels(
    labels: np.ndarray, groups: np.ndarray, sites: np.ndarray | None, seed: int
) -> np.ndarray:
    """Each patient takes the label of another patient of the same site.

    Patients whose rows differ in label swap only with such patients who have as many rows.
    """
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(groups)), groups))
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    patient = np.repeat(np.arange(len(sizes)), sizes)
    is_mixed = np.bincount(patient, labels[order] != labels[order[starts]][patient]) > 0
    site = np.zeros(len(groups), dtype=int) if sites is None else pd.factorize(sites)[0]
    kinds = sizes * is_mixed, np.minimum.reduceat(site[order], starts)
    donor = np.empty(len(sizes), dtype=int)
    donor[np.lexsort(kinds)] = np.lexsort((random.random(len(sizes)), *kinds))
    position = (np.arange(len(groups)) - starts[patient]) * is_mixed[patient]
    shuffled = np.empty_like(labels)
    shuffled[order] = labels[order[starts[donor[patient]] + position]]
    return shuffled


def _search(design: Design, number: int, workspace: Workspace) -> float | None:
    problem = workspace.problem
    groups, sites = problem.groups, problem.samples.sites
    labels = shuffled_labels(problem.labels, groups, sites, problem.seed_for("shuffle", number))
    data = Dataset("shuffled", pd.DataFrame(), labels, problem.outcome, groups, groups, sites)
    folds = outer_folds(data, design.n_folds, design.repeats, problem.seed, design.by_site)
    studies = outer_studies(folds)
    problem = replace(problem.with_samples(labels=labels), studies=studies)
    with inline_worker(problem) as inline:
        predicted = Coordinator(problem, Budget(design.n_trials), [], _predict).run(inline)
    parts = [
        data.held_out(held_out_rows(problem, study), predicted[study], None, fold)
        for fold, study in enumerate(studies, 1)
    ]
    value = float(HeldOut.join(parts).measure(problem.outcome.headline)[0])
    return None if np.isnan(value) else value


def _predict(workspace: Workspace, trials: list[Trial], deadline: float) -> np.ndarray:
    problem = workspace.problem
    unseen = problem.samples.X[held_out_rows(problem, trials[0].study)]
    return workspace.winner(trials).model.predict(unseen)
