"""A model made from a results folder, with today's libraries."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from automed.assessment.nested import nested_problem
from automed.assessment.searching import view_columns
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.data.samples import Encoder
from automed.data.schema import Schema
from automed.errors import InputError
from automed.facts.estimates import BEST_SINGLE, VIEW, WINNER, Estimate, model_key
from automed.facts.search import FINAL
from automed.files import read_json
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import backbone_source
from automed.imaging.networks.embedding import HEAD, TunedExtractor, TunedNetwork
from automed.imaging.networks.hub import need_deep_extra
from automed.model.formula import rad_score_columns
from automed.model.predictor import Predictor, plain_estimate
from automed.model.rows import rows_held
from automed.options.groups import View
from automed.outcomes.class_models import Calibration
from automed.outcomes.threshold import ThresholdRule
from automed.results.folder import ResultsFolder
from automed.results.identity import FIRST_ROW_FREE_ENGINE
from automed.results.storage import reading
from automed.statistics.splits import TEST, VALIDATION
from automed.steps.models import CalibratedColumns
from automed.steps.recipe import embed_in_pickles
from automed.tables.names import listing
from automed.tuning.problem import Problem
from automed.tuning.workspace import FittedTrial, Workspace, members_of


def refit(
    folder: ResultsFolder, single: bool = False, number: int | None = None, anew: bool = False
) -> Predictor:
    """The winner, or else the best single pipeline, or the final study's trial of that number.

    Only the first two have an estimate, also when they are asked for by number. With ``anew``,
    a search of an earlier engine gets today's kernels, which keep no rows.
    """
    if folder.header.training:
        if single or number:
            raise InputError(f"{folder.path} holds one network. Leave out --single and --trial.")
        return network_predictor(folder, folder.summary.estimate)
    folder.check_trial_logs()
    trials = {trial.number: trial for trial in folder.trials if trial.study == FINAL}
    chosen: dict[int | None, str] = {
        trial: model for model, trial in folder.chosen_trials().items()
    }
    if number is None or number in chosen:
        if chosen.get(number) == BEST_SINGLE or single:
            recipe = folder.outputs.recipe(BEST_SINGLE)
            estimate = folder.summary.best_single
        else:
            recipe = folder.outputs.recipe(WINNER)
            estimate = folder.summary.estimate
        trial = trials[recipe.trial]
        members = [trials[member] for member in recipe.members]
    elif number in trials and not trials[number].error:
        trial = trials[number]
        members = members_of(trial, [trials[each] for each in sorted(trials)])
        estimate = None
    else:
        raise InputError(
            f"The final study has no successful trial {number}. See {folder.path / 'trials.csv'}."
        )
    cohort = _stored_cohort(folder)
    with threadpool_limits(1):
        problem = stored_problem(folder, cohort.train)
        if anew:
            problem = replace(problem, is_former=False)
        fitted = Workspace(problem).refit(trial, members)
    return predictor_of(folder, cohort, fitted, estimate)


def refit_view(folder: ResultsFolder, name: str) -> Predictor:
    """The winner of a view's search. It needs only that view's columns."""
    views = {view.name: view for view in folder.header.settings.views}
    if not views:
        raise InputError(
            f"{folder.path} has no view '{name}' (--view). It was searched without any."
        )
    if name not in views:
        raise InputError(
            f"{folder.path} has no view '{name}' (--view). Its views are {listing(views, 10)}."
        )
    folder.check_trial_logs()
    summary = folder.summary
    whole = _stored_cohort(folder)
    logged = folder.trial_logs()[name]
    trials = {each.number: each for each in logged if each.study == FINAL and not each.error}
    workspace = Workspace(stored_problem(folder, whole.train, views[name]))
    with threadpool_limits(1):
        if name in summary.views:
            recipe = folder.outputs.recipe(views[name].recipe)
            members = [trials[member] for member in recipe.members]
            fitted = workspace.refit(trials[recipe.trial], members)
        else:  # Format 1 has no recipe for a view, so its winner is chosen again.
            fitted = workspace.winner([trials[number] for number in sorted(trials)])
    columns = view_columns(views[name].patterns, whole.train)
    cohort = replace(
        whole, train=whole.train.with_columns(columns), schema=whole.schema.only(columns)
    )
    if not cohort.train.feature_sets:
        cohort = replace(cohort, extractor=None)
    estimates = {each.key: each.estimate for each in summary.comparisons}
    return predictor_of(folder, cohort, fitted, estimates[model_key(VIEW, name)])


def _stored_cohort(folder: ResultsFolder) -> Cohort:
    header, inputs = folder.header, folder.inputs
    cohort = Cohort(inputs.data(), None, inputs.schema(), header.audit, extractor=header.extractor)
    if inputs.space().needs_sites:  # Format 2 had a column of sites only for ComBat.
        return cohort.with_site_column()
    return cohort


def stored_problem(folder: ResultsFolder, data: Dataset, view: View | None = None) -> Problem:
    """The problem that the search, or a view's, ran. With it any trial can be fitted again."""
    header, inputs = folder.header, folder.inputs
    settings = header.settings
    if folder.summary.site_effect is None:  # Format 1 did not balance its inner folds by site.
        data = replace(data, sites=None)
    problem = nested_problem(
        data, inputs.folds(), inputs.space(), settings.metric, settings.seed, settings.force
    )
    problem = replace(problem, is_former=header.engine < FIRST_ROW_FREE_ENGINE)
    if header.engine == 1:  # It kept columns however many of their values were missing.
        steps = tuple(step for step in problem.preparation if step.name != "missing")
        problem = replace(problem, preparation=steps)
    if view:
        columns = data.features.columns.get_indexer(view_columns(view.patterns, data))
        problem = problem.only(tuple(columns.tolist()))
    return problem


def predictor_of(
    folder: ResultsFolder, cohort: Cohort, fitted: FittedTrial, estimate: Estimate | None
) -> Predictor:
    data = cohort.train
    space = folder.inputs.space()
    embed_in_pickles(space.folder, space.imports)
    encoder = Encoder.of(data.features)
    extractor = None
    if cohort.extractor:
        extractor = Extractor.from_json(cohort.extractor)
    return Predictor(
        schema=_with_shared_ranges(cohort.schema, data),
        encoder=encoder,
        learner=fitted.model,
        classes=data.classes,
        outcome_settings=data.outcome.settings,
        threshold=fitted.threshold(ThresholdRule.parse(folder.header.settings.threshold)),
        description=fitted.description,
        estimate=plain_estimate(estimate),
        id_column=cohort.audit.id_column,
        extractor=extractor,
        rows_held=rows_held(fitted.model, encoder.transform(data.features)),
        time_scale=data.outcome.time_scale(data.labels),
        rad_score_columns=rad_score_columns(fitted.model, data),
        **_about_the_study(folder),
    )


def _about_the_study(folder: ResultsFolder) -> dict[str, Any]:
    """What ``evaluate`` and ``recalibrate`` need to know without the folder."""
    audit = folder.header.audit
    roles = {"target": audit.target, "group": audit.group_column, "site": audit.site_column}
    return {
        "roles": {role: column for role, column in roles.items() if column},
        "has_fixed_threshold": bool(ThresholdRule.parse(folder.header.settings.threshold).fixed),
    }


def _with_shared_ranges(schema: Schema, data: Dataset) -> Schema:
    """Give a network's channels one range: a channel that was 0 in training may not stay so."""
    ranges = dict(schema.ranges)
    for columns in (each for name, each in data.feature_sets.items() if backbone_source(name)):
        ends = np.array([ranges[name] for name in columns])
        ranges.update({name: [float(ends.min()), float(ends.max())] for name in columns})
    return replace(schema, ranges=ranges)


def network_predictor(folder: ResultsFolder, estimate: Estimate) -> Predictor:
    """The model, from the stored weights and their outputs for the validation rows."""
    header = folder.header
    data = folder.inputs.data()
    outputs = folder.outputs.required_table("outputs")
    assert header.extractor is not None
    parts = outputs.pop("part").to_numpy()
    at = parts == VALIDATION
    learner, threshold = network_decision(folder, outputs.to_numpy()[at], data.labels[at])
    network = read_network(folder)
    schema = Schema.learn(outputs[parts != TEST])
    schema.ranges.update({name: [0.0, 1.0] for name in outputs.columns[: len(data.classes)]})
    return Predictor(
        schema=schema,
        encoder=Encoder.of(outputs),
        learner=learner,
        classes=data.classes,
        threshold=threshold,
        description=next(trial.description for trial in folder.trials if trial.study == FINAL),
        estimate=plain_estimate(estimate),
        id_column=header.audit.id_column,
        extractor=TunedExtractor.of(network, Extractor.from_json(header.extractor)),
        **_about_the_study(folder),
    )


def read_network(folder: ResultsFolder) -> TunedNetwork:
    need_deep_extra()
    from safetensors import SafetensorError, safe_open

    for name in (HEAD, "model.safetensors"):
        with reading(folder.network_path / name, SafetensorError) as path:
            safe_open(path, "numpy")
    for name in ("config.json", "preprocessor_config.json"):
        with reading(folder.network_path / name) as path:
            read_json(path)
    return TunedNetwork.read(folder.network_path)


def network_decision(
    folder: ResultsFolder, scores: np.ndarray, labels: np.ndarray
) -> tuple[CalibratedColumns, float | None]:
    """Calibration and threshold from the validation rows. Class scores are the first columns."""
    header = folder.header
    n_classes = len(header.audit.class_counts)
    learner = CalibratedColumns(Calibration.fit(scores[:, :n_classes], labels))
    rule = ThresholdRule.parse(header.settings.threshold)
    return learner, rule.choose(learner.predict(scores), labels)
