"""A command's whole search: all columns, each ``--view``, the readers' scores, and permutations."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from automed.assessment.crossing import planned_cells
from automed.assessment.nested import Nested, held_out_rows, outer_folds, outer_studies, run_nested
from automed.assessment.own_models import OwnModel
from automed.assessment.ranking import compare_methods
from automed.assessment.readings import Readings
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.facts.estimates import COMPARATOR, OWN, VIEW, WINNER, PermutationTest, model_key
from automed.facts.search import FINAL
from automed.observer import Observer
from automed.options import SearchOptions, View
from automed.outcomes.base import HeldOut
from automed.outcomes.threshold import ThresholdRule
from automed.processes import Worker, results_in_order
from automed.statistics.agreement import permutation_p
from automed.tables.names import expand, match_names
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.problem import Problem
from automed.tuning.trial import Trial, TrialLog
from automed.tuning.workers import ViewWorker, inline_worker
from automed.tuning.workspace import Workspace


@dataclass(frozen=True)
class ComparedModels:
    """Each view's columns by its name, each comparator's readings, and any own models."""

    views: dict[str, list[str]]
    readings: list[Readings]
    own: list[OwnModel]

    @classmethod
    def of(cls, cohort: Cohort, settings: SearchOptions) -> Self:
        views = {view.name: _checked_columns(view, cohort) for view in settings.views}
        readings = [Readings.of(given, cohort.train, cohort.test) for given in settings.readings]
        if len(views) < len(settings.view) or len({r.name for r in readings}) < len(readings):
            raise InputError("A --view or --comparator name is repeated. Give each once.")
        own = [OwnModel(*each, cohort.train) for each in settings.estimators.items()]
        for model in own:
            model.check()
        return cls(views, readings, own)


def _checked_columns(view: View, cohort: Cohort) -> list[str]:
    if not (view.name and view.patterns.strip(", ")):
        given = "=".join(filter(None, [view.name, view.patterns]))
        raise InputError(f'--view {given} is unclear. Write it as --view "clinical=age,lab_*".')
    check_are_features(_wanted(view.patterns, cohort.train), cohort, f"--view {view.name}")
    return view_columns(view.patterns, cohort.train)


def view_columns(patterns: str, data: Dataset) -> list[str]:
    columns = data.features.columns.tolist()
    chosen = expand(_wanted(patterns, data), columns, "--view", "the feature table")
    return [column for column in columns if column in chosen or column == data.site_column]


def check_are_features(names: Sequence[str], cohort: Cohort, flag: str) -> None:
    left_out = cohort.audit.left_out
    for column in match_names(names, left_out).values():
        raise InputError(f"{flag} names '{column}', which is not a feature ({left_out[column]}).")


def _wanted(patterns: str, data: Dataset) -> list[str]:
    if patterns in data.features.columns:
        return [patterns]
    return [each.strip() for each in patterns.split(",") if each.strip()]


@dataclass(frozen=True)
class NestedSearch:
    """A cohort's nested search on running workers."""

    cohort: Cohort
    problem: Problem
    workers: Sequence[Worker]
    budget: Budget
    threshold: ThresholdRule
    observer: Observer

    def run(self, compared: ComparedModels, logs: Sequence[TrialLog]) -> Nested:
        """Search all columns, compare the methods, search each view, and score the comparators.

        ``logs`` has the trial log of the search, then one for each view.
        """
        budget = self._share_of_budget(len(compared.views))
        cells = planned_cells(self.problem.space)
        nested = self._search(logs[0], "Searching", replace(budget, spare_fits=len(cells)))
        methods = compare_methods(
            self.cohort.train, self.problem, self.workers, logs[0], budget.deadline, self.observer
        )
        nested = replace(nested, methods=methods)
        for number, (name, columns) in enumerate(compared.views.items(), 1):
            budget = self._share_of_budget(len(compared.views) - number)
            view = self._only(columns)._search(logs[number], f"Searching view {number}", budget)
            nested.views[name] = view
            nested.held_out[model_key(VIEW, name)] = view.held_out[WINNER]
            if view.tested:
                nested.tested[model_key(VIEW, name)] = view.tested[WINNER]
        for readings in compared.readings:
            self._score(readings, nested)
        for model in compared.own:
            key = model_key(OWN, model.name)
            nested.held_out[key] = model.held_out(self.problem, self.threshold)
            if test := self.cohort.test:
                nested.tested[key] = model.tested(self.problem, self.threshold, test)
        return nested

    def _only(self, names: list[str]) -> "NestedSearch":
        train = self.cohort.train
        columns = tuple(train.features.columns.get_indexer(names).tolist())
        return replace(
            self,
            cohort=replace(self.cohort, train=train.with_columns(names)),
            problem=self.problem.only(columns),
            workers=[ViewWorker(worker, columns) for worker in self.workers],
        )

    def _share_of_budget(self, searches_to_follow: int) -> Budget:
        now = time.time()
        deadline = now + (self.budget.deadline - now) / (1 + searches_to_follow)
        return replace(self.budget, deadline=deadline)

    def _search(self, log: TrialLog, stage: str, budget: Budget) -> Nested:
        progress = _Progress(self.problem, budget, list(log), self.observer, stage)
        train = self.cohort.train
        nested = run_nested(
            train, self.problem, self.workers, budget, self.threshold, log, progress.advance
        )
        if test := self.cohort.test:
            X = Encoder.of(train.features).transform(test.features[train.features.columns])
            for name, fitted in nested.final.models.items():
                nested.tested[name] = test.held_out(
                    np.arange(len(test)), fitted.model.predict(X), nested.final.thresholds[name]
                )
        return nested

    def _score(self, readings: Readings, nested: Nested) -> None:
        key = model_key(COMPARATOR, readings.name)
        train = self.cohort.train
        training = [rows for study, rows in self.problem.studies.items() if study != FINAL]
        nested.held_out[key] = readings.held_out(train, training, self.threshold)
        if self.cohort.test and (
            tested := readings.tested(train, self.cohort.test, self.threshold)
        ):
            nested.tested[key] = tested


class _Progress:
    """The share of the trials or of the time that has gone, and the final study's best score."""

    def __init__(
        self, problem: Problem, budget: Budget, logged: list[Trial], observer: Observer, stage: str
    ) -> None:
        self._observer = observer
        self._stage = stage
        self._sign = problem.metric.sign
        self._total = len(problem.studies) * (budget.n_trials + problem.space.n_stacks)
        self._began = time.time()
        self._seconds = max(budget.deadline - self._began, 1e-3)
        self._done = len(logged)
        self._best = max((each.score for each in logged if each.study == FINAL), default=-math.inf)
        if logged:
            observer.say(f"Resuming after {len(logged):,} finished trials.")
        observer.advance(stage, self._done / self._total, 1)

    def advance(self, trial: Trial) -> None:
        self._done += 1
        if trial.study == FINAL:
            self._best = max(self._best, trial.score)
        share = max(self._done / self._total, (time.time() - self._began) / self._seconds)
        note = f"{self._done:,} trials"
        if math.isfinite(self._best):
            note += f", best selection score {self._sign * self._best:.3f}"
        self._observer.advance(self._stage, min(share, 1), 1, note)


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
    if sites is None:
        site = np.zeros(len(groups), dtype=int)
    else:
        site = pd.factorize(sites)[0]
    kinds = sizes * is_mixed, np.minimum.reduceat(site[order], starts)
    donor = np.empty(len(sizes), dtype=int)
    donor[np.lexsort(kinds)] = np.lexsort((random.random(len(sizes)), *kinds))
    position = (np.arange(len(groups)) - starts[patient]) * is_mixed[patient]
    shuffled = np.empty_like(labels)
    shuffled[order] = labels[order[starts[donor[patient]] + position]]
    return shuffled


def _search(design: Design, number: int, workspace: Workspace) -> float | None:
    problem = workspace.problem
    groups = problem.groups
    sites = problem.samples.sites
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
    if np.isnan(value):
        return None
    return value


def _predict(workspace: Workspace, trials: list[Trial], deadline: float) -> np.ndarray:
    problem = workspace.problem
    unseen = problem.samples.X[held_out_rows(problem, trials[0].study)]
    return workspace.winner(trials).model.predict(unseen)
