"""``automed search``: from a data set to an estimate, a model and a results folder.

The two main functions follow the diagram in docs/architecture.md.
"""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from automed.assessment.nested import (
    check_enough_patients,
    forced_columns,
    nested_problem,
    outer_folds,
)
from automed.assessment.searching import ComparedModels, NestedSearch, check_are_features
from automed.data.audit.record import Audit
from automed.data.loading import Cohort
from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.files import check_writable
from automed.observer import Observer, PythonObserver
from automed.options import SearchOptions
from automed.options.keywords import with_keywords
from automed.outcomes import USUAL_KIND, outcome_asked_for
from automed.outcomes.threshold import ThresholdRule
from automed.papers.published import published_on
from automed.reporting.charts import warm_up
from automed.results.identity import Request, already_finished
from automed.tracking.writer import tracking
from automed.tuning.coordinator import Budget
from automed.tuning.space import Space
from automed.tuning.space_files import as_file, load_space
from automed.tuning.workers import open_workers
from automed.workflows.claiming import claim
from automed.workflows.describing import conclude, restore_report
from automed.workflows.extract import write_failures
from automed.workflows.python_call import python_call
from automed.workflows.recording import record_permutations, record_search
from automed.workflows.result import SearchResult
from automed.workflows.sources import (
    Source,
    open_without_comparators,
    with_region_views,
    with_step_inputs,
    write_config,
)
from automed.workflows.study_file import is_study_file, write_study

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
    """From a table or images to a data set, and on to its search."""
    _check(options)
    if not options.dry_run:
        check_writable(options.out or Path())
    space_for(options, outcome_asked_for(options).kind)  # A mistake shows before any slow reading.
    if is_study_file(options):
        return write_study(source, options, observer)
    cohort = open_without_comparators(source, options, observer)
    outcome = cohort.train.outcome
    space = space_for(options, outcome.kind)
    if "metric" not in options.model_fields_set and options.metric != outcome.headline:
        options = options.model_copy(update={"metric": outcome.headline})
    options = with_region_views(options, cohort)
    cohort = with_step_inputs(cohort, options, space, observer)
    check_enough_patients(cohort.train)
    outcome.check_threshold(ThresholdRule.parse(options.threshold))
    check_are_features(options.force, cohort, "--force")
    forced_columns(options.force, cohort.train)
    if options.dry_run:
        ComparedModels.of(cohort, options)
        return cohort.audit
    return search_cohort(cohort, space, options, observer, started)


def search_cohort(
    cohort: Cohort,
    space: Space,
    options: SearchOptions,
    observer: Observer,
    started: float,
    writes_config: bool = True,
) -> SearchResult:
    """Start the search, resume it, or show it if it has finished."""
    data = cohort.train
    threshold = ThresholdRule.parse(options.threshold)
    compared = ComparedModels.of(cohort, options)
    request = Request(cohort, options.search_settings, space)
    assert request.adapted_space is not None
    space = request.adapted_space
    folds = outer_folds(data, options.folds, options.repeats, options.seed, options.outer == "site")
    problem = nested_problem(data, folds, space, options.metric, options.seed, options.force)
    budget = Budget.of(space, options.trials, options.time, started - _wrap_up_seconds(cohort))
    budget = replace(budget, trial_timeout=options.trial_timeout)
    published_on(request.header)  # Report a mistake in published.yaml now, not at the end.
    folder = request.folder(options.out)

    with (
        open_workers(problem, options.n_jobs, options.scheduler) as workers,
        claim(folder, request),
        tracking(folder, options.upload_artifacts, observer.advance),
    ):
        if folder.is_finished:
            observer.say(already_finished(folder))
            restore_report(folder, options, observer)
            return SearchResult(folder.path)

        # The data set and its folds are stored first, so that a stopped search can resume.
        if writes_config:
            write_config(folder, options)
        folder.inputs.write(cohort, folds, space)
        write_failures(folder.path / "failures.csv", cohort.failures, observer)
        logs = list(folder.trial_logs().values())
        for log in logs:
            log.mend()

        # A study for each outer fold gives the estimate, and the final study gives the model.
        with warm_up():
            searches = NestedSearch(cohort, problem, workers, budget, threshold, observer)
            nested = searches.run(compared, logs)
        winner = nested.held_out[WINNER]
        permutations = record_permutations(folder, workers, budget.n_trials, winner, observer)

        # Both go into the record, which the report, the terminal and MLflow only show.
        summary = record_search(folder, cohort, nested, compared.readings)
        summary.permutations = permutations
        conclude(folder, summary, started, nested)
    return SearchResult(folder.path)


def _check(options: SearchOptions) -> None:
    """Refuse options that do not go together."""
    if options.permutations and options.time:
        raise InputError(
            "--permutations repeats a search of a fixed size. Use --trials, not --time."
        )
    if options.outer == "site" and {"folds", "repeats"} & options.model_fields_set:
        raise InputError(
            "With --outer site the sites are the folds. Leave out --folds and --repeats."
        )
    ThresholdRule.parse(options.threshold)


def space_for(options: SearchOptions, kind: str = USUAL_KIND) -> Space:
    space = load_space(options.space, kind)
    if sampler := options.search_settings.sampler:
        space = space.model_copy(update={"sampler": sampler})
    if options.max_features is None:
        return space
    if not space.signature:
        raise InputError("--max-features needs --space signature.")
    return space.with_most_features(options.max_features)


def _wrap_up_seconds(cohort: Cohort) -> float:
    """The part of ``--time`` reserved for the intervals, the report, the files and MLflow."""
    report = _REPORT_SECONDS
    if cohort.test or len(cohort.train.classes) > 2:  # There are more curves to draw.
        report *= 1.5
    rows, columns = cohort.train.features.shape
    return 1.5 + report + min(rows, 15_000) / 7_500 + rows * columns / 10_000_000
