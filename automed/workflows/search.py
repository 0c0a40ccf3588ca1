"""``automed search``: from a data set to an estimate, a model and a results folder."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from automed.assessment.compared import ComparedModels, check_are_features
from automed.assessment.held_out import WINNER
from automed.assessment.nested import (
    check_enough_patients,
    forced_columns,
    nested_problem,
    outer_folds,
)
from automed.assessment.signature import at_most
from automed.assessment.studies import Studies
from automed.data.audit.record import Audit
from automed.data.loading import Cohort
from automed.errors import InputError
from automed.observer import Observer, PythonObserver
from automed.options import SearchOptions
from automed.options.keywords import with_keywords
from automed.outcomes.threshold import ThresholdRule
from automed.papers.published import published_on
from automed.reporting.drawing import warm_up
from automed.reporting.report import conclude, restore_report
from automed.reporting.result import SearchResult
from automed.results.claiming import claim
from automed.results.finishing import record
from automed.results.identity import Request, already_finished
from automed.results.permutations import permutation_test
from automed.sources.arguments import python_call, write_config
from automed.sources.cohort import LoadedData, Source, open_without_comparators
from automed.sources.fold_steps import with_fold_steps
from automed.sources.images import write_failures
from automed.tracking.writer import tracking
from automed.tuning.coordinator import Budget
from automed.tuning.space import Space, as_file, load_space
from automed.tuning.workers import open_workers

_REPORT_SECONDS = 2.0


@with_keywords(SearchOptions)
def search(dataset: Source | None = None, **options: Any) -> SearchResult | Audit:
    """Search for a model, estimate how it will do on new patients, and write a results folder.

    ``space`` may also be a dict with the keys of a YAML file, and with estimator objects.

    Parameters
    ----------
    dataset : str, Path or DataFrame
        A table, a manifest or folder of images, or the name of a built-in or public data set.
    **options

    Returns
    -------
    SearchResult
        The finished search. With ``dry_run=True``, only the audit of the data.

    Raises
    ------
    InputError
        If the data or an argument cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import automed
    >>> result = automed.search("wdbc", space="quick", trials=2, folds=2, jobs=1)
    >>> result.model.classes
    ['benign', 'malignant']
    """
    if isinstance(options.get("space"), Mapping):
        options["space"] = as_file(options["space"])
    source, parsed = python_call(dataset, options, SearchOptions)
    return search_dataset(source, parsed, PythonObserver(SearchOptions), time.time())


def search_dataset(
    source: Source, options: SearchOptions, observer: Observer, started: float
) -> SearchResult | Audit:
    _check_validation(options)
    _space(options), ThresholdRule.parse(options.threshold)  # Before any slow reading.
    loaded = open_without_comparators(source, options, observer)
    loaded = with_fold_steps(loaded, options, observer)
    check_enough_patients(loaded.cohort.train)
    check_are_features(options.force, loaded.cohort, "--force")
    forced_columns(options.force, loaded.cohort.train)
    if options.dry_run:
        ComparedModels.of(loaded.cohort, options.view, options.comparator)
        return loaded.cohort.audit
    return search_cohort(loaded, options, observer, started)


def search_cohort(
    loaded: LoadedData,
    options: SearchOptions,
    observer: Observer,
    started: float,
    space: Space | None = None,
) -> SearchResult:
    """Start the search, resume it, or show it if it has finished.

    ``space`` replaces the one that the options name, whose file may no longer exist.
    """
    cohort, threshold = loaded.cohort, ThresholdRule.parse(options.threshold)
    data, compared = cohort.train, ComparedModels.of(cohort, options.view, options.comparator)
    data.outcome.check_threshold(threshold)
    request, is_retraining = request_for(loaded, options, space), space is not None
    space = request.adapted_space
    assert space is not None
    folds = outer_folds(data, options.folds, options.repeats, options.seed, options.outer == "site")
    budget = Budget.of(space, options.trials, options.time, started - _wrap_up_seconds(cohort))
    budget = replace(budget, trial_timeout=options.trial_timeout)
    problem = nested_problem(data, folds, space, options.metric, options.seed, options.force)
    published_on(request.header)  # Report a mistake in published.yaml now, not at the end.
    folder = request.folder(options.out)

    with (
        open_workers(problem, options.n_jobs, options.scheduler) as workers,
        claim(folder, request),
        tracking(folder, options.upload_artifacts, observer.advance),
    ):
        if folder.is_finished:
            observer.say(already_finished(folder))
            restore_report(folder, options)
            return SearchResult(folder.path)
        if not is_retraining:
            write_config(folder, options)
        folder.inputs.write(cohort, folds, space)
        write_failures(folder.path / "failures.csv", loaded.failures, observer)
        logs = list(folder.trial_logs().values())
        for log in logs:
            log.mend()
        studies = Studies(cohort, problem, workers, budget, threshold, observer)
        with warm_up():
            nested, scored = studies.run(compared, logs)
        test = permutation_test(folder, workers, budget.n_trials, nested.held_out[WINNER], observer)
        summary = record(folder, cohort, nested, scored).model_copy(update={"permutations": test})
        conclude(folder, summary, started)
    return SearchResult(folder.path)


def request_for(loaded: LoadedData, options: SearchOptions, space: Space | None = None) -> Request:
    space = space or _space(options)
    return Request(loaded.cohort, loaded.extractor, loaded.public, options.search_settings, space)


def _check_validation(options: SearchOptions) -> None:
    if options.permutations and options.time:
        raise InputError(
            "--permutations repeats a search of a fixed size. Use --trials, not --time."
        )
    if options.outer == "site" and {"folds", "repeats"} & options.model_fields_set:
        raise InputError(
            "With --outer site the sites are the folds. Leave out --folds and --repeats."
        )


def _space(options: SearchOptions) -> Space:
    space = load_space(options.space, options.outcome_kind)
    if sampler := options.search_settings.sampler:
        space = space.model_copy(update={"sampler": sampler})
    if options.max_features is None:
        return space
    if not space.signature:
        raise InputError("--max-features needs --space signature.")
    return at_most(space, options.max_features)


def _wrap_up_seconds(cohort: Cohort) -> float:
    """The part of ``--time`` reserved for the intervals, the report, the files and MLflow."""
    report = _REPORT_SECONDS * (1.5 if cohort.test or len(cohort.train.classes) > 2 else 1)
    rows, columns = cohort.train.features.shape
    return 1.5 + report + min(rows, 15_000) / 7_500 + rows * columns / 10_000_000
