"""A model made from a results folder, with today's libraries."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from automed.assessment.held_out import BEST_SINGLE, VIEW, WINNER, model_key
from automed.assessment.intervals import Estimate
from automed.assessment.nested import nested_problem
from automed.assessment.signature import as_signature
from automed.data.dataset import Dataset
from automed.data.schema import Schema
from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import backbone_source
from automed.outcomes.threshold import ThresholdRule
from automed.results.folder import ResultsFolder
from automed.results.predictor import Predictor, plain_estimate
from automed.results.storage import DamagedFile
from automed.results.views import View
from automed.steps.own import embed_in_pickles
from automed.steps.preparation import Encoder
from automed.tuning.problem import FINAL, Problem
from automed.tuning.workspace import FittedTrial, Workspace, members_of


def refit(folder: ResultsFolder, single: bool = False, number: int | None = None) -> Predictor:
    """The winner, or else the best single pipeline, or the final study's trial of that number."""
    check_trial_logs(folder)
    trials = {trial.number: trial for trial in folder.trials if trial.study == FINAL}
    estimate = None
    if number is None:
        recipe = folder.outputs.recipe(BEST_SINGLE if single else WINNER)
        trial, members = trials[recipe.trial], [trials[member] for member in recipe.members]
        estimate = folder.summary.best_single if single else folder.summary.estimate
    elif number not in trials or trials[number].error:
        raise InputError(
            f"The final study has no successful trial {number}. See {folder.path / 'trials.csv'}."
        )
    else:
        trial = trials[number]
        members = members_of(trial, [trials[each] for each in sorted(trials)])
    data = folder.inputs.data()
    problem = stored_problem(folder, data)
    with threadpool_limits(1):
        model = Workspace(problem).refit(trial, members)
    model = as_signature(model) if problem.space.signature else model
    return predictor_of(folder, data, model, estimate)


def refit_view(folder: ResultsFolder, view: View) -> Predictor:
    """The winner of a view's search. It needs only that view's columns."""
    check_trial_logs(folder)
    whole, summary = folder.inputs.data(), folder.summary
    data = view.of(whole)
    columns = tuple(whole.features.columns.get_indexer(data.features.columns).tolist())
    problem = stored_problem(folder, whole).only(columns)
    logged = folder.trial_logs()[view.name]
    trials = {each.number: each for each in logged if each.study == FINAL and not each.error}
    with threadpool_limits(1):
        if view.name in summary.views:
            recipe = folder.outputs.recipe(view.recipe)
            members = [trials[member] for member in recipe.members]
            model = Workspace(problem).refit(trials[recipe.trial], members)
        else:  # Format 1 has no recipe for a view, so its winner is chosen again.
            model = Workspace(problem).winner([trials[number] for number in sorted(trials)])
    model = as_signature(model) if problem.space.signature else model
    estimates = {each.key: each.estimate for each in summary.comparisons}
    predictor = predictor_of(folder, data, model, estimates[model_key(VIEW, view.name)])
    return replace(
        predictor,
        schema=predictor.schema.only(list(data.features.columns)),
        extractor=predictor.extractor if data.feature_sets else None,
    )


def check_trial_logs(folder: ResultsFolder) -> None:
    logs = folder.trial_logs().values()
    if folder.summary.trials > sum(len(log.unread()) for log in logs):
        raise DamagedFile.of(*(log.path for log in logs))


def stored_problem(folder: ResultsFolder, data: Dataset) -> Problem:
    """The problem that the folder's search ran, so that any of its trials can be fitted again."""
    settings = folder.header.settings
    if folder.summary.site_effect is None:  # Format 1 did not balance its inner folds by site.
        data = replace(data, sites=None)
    problem = nested_problem(
        data,
        folder.inputs.folds(),
        folder.inputs.space(),
        settings.metric,
        settings.seed,
        settings.force,
    )
    return replace(problem, most_missing=1) if folder.header.engine == 1 else problem


def predictor_of(
    folder: ResultsFolder, data: Dataset, model: FittedTrial, estimate: Estimate | None
) -> Predictor:
    header, space = folder.header, folder.inputs.space()
    embed_in_pickles(space.folder, space.imports)
    return Predictor(
        schema=_with_shared_ranges(folder.inputs.schema(), data),
        encoder=Encoder.of(data.features),
        learner=model.ensemble,
        classes=data.classes,
        outcome_settings=data.outcome.settings,
        threshold=model.threshold(ThresholdRule.parse(header.settings.threshold)),
        description=model.description,
        estimate=plain_estimate(estimate),
        id_column=header.audit.id_column,
        extractor=Extractor.from_json(header.extractor) if header.extractor else None,
    )


def _with_shared_ranges(schema: Schema, data: Dataset) -> Schema:
    """Give a network's channels one range: a channel that was 0 in training may not stay so."""
    for columns in (each for name, each in data.feature_sets.items() if backbone_source(name)):
        ends = np.array([schema.ranges[name] for name in columns])
        schema.ranges.update({name: [float(ends.min()), float(ends.max())] for name in columns})
    return schema
