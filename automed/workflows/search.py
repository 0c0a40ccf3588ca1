"""``automed search``: from a data set to an estimate, a model and a results folder."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from automed.assessment.held_out import HeldOut
from automed.assessment.nested import (
    BEST_SINGLE,
    WINNER,
    Nested,
    check_enough_patients,
    nested_problem,
    outer_folds,
    run_nested,
)
from automed.data.loading import Cohort
from automed.data.understanding import Understanding
from automed.errors import InputError
from automed.files import write_csv
from automed.results.folder import ResultsFolder
from automed.results.summary import Leader, Recipe
from automed.steps.calibration import ThresholdRule
from automed.steps.preparation import Encoder
from automed.tracking.writer import tracking
from automed.tuning.coordinator import Budget
from automed.tuning.problem import FINAL, Problem
from automed.tuning.space import load_space
from automed.tuning.trial import Trial, trial_table
from automed.tuning.workers import Lane, process_lanes
from automed.workflows.cohort import Opened, Source, open_cohort
from automed.workflows.export import predictor_of
from automed.workflows.extract import write_failures
from automed.workflows.observer import Observer
from automed.workflows.options import SearchOptions
from automed.workflows.recording import folder_for, new_header, summarise
from automed.workflows.result import SearchResult


def search(dataset: Source, **options: Any) -> SearchResult | Understanding:
    """Do what ``automed search`` does, for a built-in name, a file, a folder or a DataFrame.

    The options are the command's flags, such as ``target="diagnosis"`` or ``trials=20``. With
    ``dry_run=True`` the result is only what automed understood of the data.
    """
    return search_dataset(dataset, SearchOptions.parse(options), Observer(), time.time())


def search_dataset(
    source: Source, options: SearchOptions, observer: Observer, started: float
) -> SearchResult | Understanding:
    load_space(options.space), ThresholdRule.parse(options.threshold)  # Before any slow reading.
    opened = open_cohort(source, options, observer)
    check_enough_patients(opened.cohort.train)
    if options.dry_run:
        return opened.cohort.understanding
    return search_cohort(opened, options, observer, started)


def search_cohort(
    opened: Opened, options: SearchOptions, observer: Observer, started: float
) -> SearchResult:
    """Start the search, go on with it, or just show it, as its folder requires."""
    data, threshold = opened.cohort.train, ThresholdRule.parse(options.threshold)
    if len(data.classes) > 2 and threshold != ThresholdRule():
        raise InputError("--threshold needs two classes; of three or more the likeliest is called.")
    space = load_space(options.space).adapted(len(data))
    folds = outer_folds(data, options.folds, options.repeats, options.seed)
    problem = nested_problem(data, folds, space, options.metric, options.seed)
    budget = Budget.of(space, options.trials, options.time, started - _wrap_up_seconds(problem))
    budget = replace(budget, trial_timeout=options.trial_timeout)
    header = new_header(opened, options.settings, space.model_dump())
    folder = folder_for(header, options.out)

    with (
        _lanes(problem, options) as lanes,
        folder.claim(header),
        tracking(folder, options.upload_artifacts),
    ):
        if folder.is_finished:
            observer.say(f"This search has already finished, in {folder.path}.")
            return SearchResult(folder.path)
        folder.write_inputs(opened.cohort, folds)
        folder.write_space(space)
        write_failures(folder.path / "failures.csv", opened.failures, observer)
        log = folder.trials
        log.mend()
        progress = _progress(problem, budget, list(log), observer)
        nested = run_nested(data, problem, lanes, budget, threshold, log, progress)
        _record(folder, opened.cohort, nested, folds, started)
    return SearchResult(folder.path)


def _wrap_up_seconds(problem: Problem) -> float:
    """What is kept back from ``--time`` for the intervals, the files and MLflow."""
    return 1.5 + min(len(problem.labels), 15_000) / 10_000


def _lanes(problem: Problem, options: SearchOptions) -> AbstractContextManager[list[Lane]]:
    if options.scheduler is None:
        return process_lanes(problem, options.n_jobs)
    try:
        from automed.tuning.cluster import cluster_lanes
    except ImportError:
        raise InputError('--scheduler needs Dask: run pip install ".[dask]" in automed.') from None
    return cluster_lanes(problem, options.scheduler)


def _progress(
    problem: Problem, budget: Budget, logged: list[Trial], observer: Observer
) -> Callable[[Trial], None]:
    if logged:
        observer.say(f"Going on from {len(logged):,} finished trials.")
    total = len(problem.studies) * (budget.n_trials + len(problem.space.stacks))
    began, done = time.time(), len(logged)
    best = max((trial.score for trial in logged if trial.study == FINAL), default=-math.inf)
    observer.advance("Searching", done / total, 1)

    def advance(trial: Trial) -> None:
        nonlocal done, best
        done, best = done + 1, max(best, trial.score) if trial.study == FINAL else best
        share = max(done / total, (time.time() - began) / max(budget.deadline - began, 1e-3))
        note = f", best selection score {abs(best):.3f}" if math.isfinite(best) else ""
        observer.advance("Searching", min(share, 1), 1, f"{done:,} trials{note}")

    return advance


def _record(
    folder: ResultsFolder, cohort: Cohort, nested: Nested, folds: np.ndarray, started: float
) -> None:
    final, trials, test = nested.final, list(folder.trials), None
    encoder = Encoder.of(cohort.train.features)
    folder.write_held_out(cohort.train, nested.held_out)
    if cohort.test is not None:
        rows, X, test = np.arange(len(cohort.test)), encoder.transform(cohort.test.features), {}
        for name, model in final.models.items():
            probabilities = model.ensemble.predict_proba(X)
            test[name] = HeldOut.of(cohort.test, rows, probabilities, final.thresholds[name])
        folder.write_held_out(cohort.test, test, test=True)
    for name in (WINNER, BEST_SINGLE):
        trial, members = final.models[name].trial, final.models[name].members
        recipe = Recipe(
            trial=trial.number,
            params=trial.params,
            members={member.number: member.params for member in members},
            threshold=final.thresholds[name],
        )
        folder.write_recipe(name, recipe)
    write_csv(folder.path / "trials.csv", trial_table(trials))
    summary = summarise(
        cohort.train,
        nested.held_out,
        test,
        validation=_validation(folds),
        trials=len(trials),
        failed_trials=sum(bool(trial.error) for trial in trials),
        threshold=final.thresholds[WINNER],
        winner=final.models[WINNER].description,
        leaders=[
            Leader(
                trial=t.number, description=t.description, selection_score=abs(t.score), tied=tied
            )
            for t, tied in final.leaders
        ],
        seconds=time.time() - started,
    )
    model = predictor_of(folder, cohort.train, final.models[WINNER], summary.estimate)
    model.save(folder.model_path)
    folder.write_summary(summary)


def _validation(folds: np.ndarray) -> str:
    repeats = f"{len(folds)} x " if len(folds) > 1 else ""
    if folds.max() == 0:
        return f"{repeats}hold-out of {np.sum(folds[0] == 0):,} rows"
    return f"nested {repeats}{folds.max() + 1}-fold cross-validation"
