"""``automed search``: from a data set to an estimate, a model and a results folder."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automed.assessment.nested import (
    WINNER,
    Nested,
    check_enough_patients,
    nested_problem,
    outer_folds,
    run_nested,
)
from automed.assessment.signature import SIGNATURE, at_most
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.data.understanding import Understanding
from automed.errors import InputError
from automed.reporting.drawing import warm_up
from automed.reporting.report import write_report
from automed.results.folder import ResultsFolder
from automed.results.summary import Summary
from automed.results.trial_file import TrialFile
from automed.steps.calibration import ThresholdRule
from automed.tracking.writer import tracking
from automed.tuning.coordinator import Budget
from automed.tuning.problem import FINAL, Problem
from automed.tuning.space import Space, load_space
from automed.tuning.trial import Trial
from automed.tuning.workers import Lane, process_lanes
from automed.workflows.cohort import Opened, Source
from automed.workflows.extract import write_failures
from automed.workflows.finishing import Scored, external_predictions, record
from automed.workflows.observer import Observer
from automed.workflows.options import SearchOptions
from automed.workflows.recording import folder_for, new_header
from automed.workflows.result import SearchResult
from automed.workflows.rivals import Rivals, only, open_without_comparators

_REPORT_SECONDS = 2.0


def search(dataset: Source, **options: Any) -> SearchResult | Understanding:
    """Do what ``automed search`` does, for a built-in name, a file, a folder or a DataFrame.

    The options are the command's flags, such as ``target="diagnosis"`` or ``trials=20``. With
    ``dry_run=True`` the result is only what automed understood of the data.
    """
    return search_dataset(dataset, SearchOptions.parse(options), Observer(), time.time())


def search_dataset(
    source: Source, options: SearchOptions, observer: Observer, started: float
) -> SearchResult | Understanding:
    _space(options), ThresholdRule.parse(options.threshold)  # Before any slow reading.
    opened = open_without_comparators(source, options, observer)
    check_enough_patients(opened.cohort.train)
    if options.dry_run:
        Rivals.of(opened.cohort, options)
        return opened.cohort.understanding
    return search_cohort(opened, options, observer, started)


def search_cohort(
    opened: Opened, options: SearchOptions, observer: Observer, started: float
) -> SearchResult:
    """Start the search, go on with it, or just show it, as its folder requires."""
    cohort, threshold = opened.cohort, ThresholdRule.parse(options.threshold)
    data, rivals = cohort.train, Rivals.of(cohort, options)
    if len(data.classes) > 2 and threshold != ThresholdRule():
        raise InputError("--threshold needs two classes; of three or more the likeliest is called.")
    space = _space(options).adapted(*data.features.shape)
    folds = outer_folds(data, options.folds, options.repeats, options.seed)
    budget = Budget.of(space, options.trials, options.time, started - _wrap_up_seconds(cohort))
    budget = replace(budget, trial_timeout=options.trial_timeout)
    plan = _Plan(folds, space, budget, threshold, options, observer)
    problem = plan.problem(data)
    header = new_header(opened, options.settings, space.model_dump(), rivals.fingerprint)
    folder = folder_for(header, options.out)

    with ExitStack() as workers:
        lanes = workers.enter_context(_lanes(problem, options))
        with folder.claim(header), tracking(folder, options.upload_artifacts):
            if folder.is_finished:
                observer.say(f"This search has already finished, in {folder.path}.")
                return SearchResult(folder.path)
            folder.write_inputs(cohort, folds)
            folder.write_space(space)
            write_failures(folder.path / "failures.csv", opened.failures, observer)
            with warm_up():
                nested = plan.run(data, problem, lanes, folder.trials, len(rivals.views))
            workers.close()
            scored = Scored(nested.held_out, external_predictions(data, cohort.test, nested.final))
            _search_views(plan, cohort, rivals, folder, scored)
            _score_readings(plan, cohort, rivals, problem, scored)
            summary = record(folder, cohort, nested, scored, started)
            _report(folder, summary, observer)
            folder.write_summary(summary.model_copy(update={"seconds": time.time() - started}))
    return SearchResult(folder.path)


@dataclass(frozen=True)
class _Plan:
    """What the search of all columns and those of the views have in common."""

    folds: np.ndarray
    space: Space
    budget: Budget
    threshold: ThresholdRule
    options: SearchOptions
    observer: Observer

    def problem(self, data: Dataset) -> Problem:
        space = self.space.adapted(*data.features.shape)
        return nested_problem(data, self.folds, space, self.options.metric, self.options.seed)

    def run(
        self,
        data: Dataset,
        problem: Problem,
        lanes: list[Lane],
        log: TrialFile,
        searches_to_follow: int,
        stage: str = "Searching",
    ) -> Nested:
        now = time.time()
        deadline = now + (self.budget.deadline - now) / (1 + searches_to_follow)
        budget = replace(self.budget, deadline=deadline)
        log.mend()
        progress = _progress(problem, budget, list(log), self.observer, stage)
        signature = self.options.space == SIGNATURE
        return run_nested(data, problem, lanes, budget, self.threshold, log, progress, signature)


def _search_views(
    plan: _Plan, cohort: Cohort, rivals: Rivals, folder: ResultsFolder, scored: Scored
) -> None:
    for number, (name, columns) in enumerate(rivals.views.items(), 1):
        data, log = only(cohort.train, columns), folder.view_trials(number)
        problem, to_follow = plan.problem(data), len(rivals.views) - number
        with _lanes(problem, plan.options) as lanes:
            nested = plan.run(data, problem, lanes, log, to_follow, f"Searching view {number}")
        scored.held_out[f"view:{name}"] = nested.held_out[WINNER]
        if tested := external_predictions(data, cohort.test, nested.final):
            scored.test[f"view:{name}"] = tested[WINNER]


def _score_readings(
    plan: _Plan, cohort: Cohort, rivals: Rivals, problem: Problem, scored: Scored
) -> None:
    training = [rows for study, rows in problem.studies.items() if study != FINAL]
    for readings in rivals.readings:
        key = f"comparator:{readings.name}"
        scored.held_out[key] = readings.held_out(cohort.train, training, plan.threshold)
        if cohort.test and (tested := readings.tested(cohort.train, cohort.test, plan.threshold)):
            scored.test[key] = tested


def _space(options: SearchOptions) -> Space:
    space = load_space(options.space)
    if options.max_features is None:
        return space
    if options.space != SIGNATURE:
        raise InputError("--max-features needs --space signature.")
    return at_most(space, options.max_features)


def _report(folder: ResultsFolder, summary: Summary, observer: Observer) -> None:
    try:
        write_report(folder, summary)
    except OSError:
        raise
    except Exception as error:  # A figure must not cost the user a finished search.
        observer.warn(f"The report could not be written ({type(error).__name__}: {error}).")


def _wrap_up_seconds(cohort: Cohort) -> float:
    """What is kept back from ``--time`` for the intervals, the report, the files and MLflow."""
    report = _REPORT_SECONDS * (1.5 if cohort.test or len(cohort.train.classes) > 2 else 1)
    rows, columns = cohort.train.features.shape
    return 1.5 + report + min(rows, 15_000) / 7_500 + rows * columns / 10_000_000


def _lanes(problem: Problem, options: SearchOptions) -> AbstractContextManager[list[Lane]]:
    if options.scheduler is None:
        return process_lanes(problem, options.n_jobs)
    try:
        from automed.tuning.cluster import cluster_lanes
    except ImportError:
        raise InputError('--scheduler needs Dask: run pip install ".[dask]" in automed.') from None
    return cluster_lanes(problem, options.scheduler)


def _progress(
    problem: Problem, budget: Budget, logged: list[Trial], observer: Observer, stage: str
) -> Callable[[Trial], None]:
    if logged:
        observer.say(f"Going on from {len(logged):,} finished trials.")
    total = len(problem.studies) * (budget.n_trials + len(problem.space.stacks))
    began, done = time.time(), len(logged)
    best = max((trial.score for trial in logged if trial.study == FINAL), default=-math.inf)
    observer.advance(stage, done / total, 1)

    def advance(trial: Trial) -> None:
        nonlocal done, best
        done, best = done + 1, max(best, trial.score) if trial.study == FINAL else best
        share = max(done / total, (time.time() - began) / max(budget.deadline - began, 1e-3))
        note = f", best selection score {abs(best):.3f}" if math.isfinite(best) else ""
        observer.advance(stage, min(share, 1), 1, f"{done:,} trials{note}")

    return advance
