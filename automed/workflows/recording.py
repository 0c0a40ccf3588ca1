"""From fitted models and their held-out predictions to the files of a results folder.

Each function writes all but the report and the summary, which it returns: that is written last.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automed.assessment.nested import Nested, StudyResult, outer_studies
from automed.assessment.readings import Readings
from automed.assessment.scoring import (
    baseline_among,
    by_repeat,
    by_site,
    comparisons,
    complete_cases,
    external_scores,
    site_effect,
    size_in_folds,
    size_on_test,
    state_cut_offs,
)
from automed.assessment.searching import Design, permutation_test, shuffled_values, view_columns
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.facts.estimates import (
    BASELINE,
    BEST_SINGLE,
    SIZE,
    STABLE_PATIENTS,
    WINNER,
    PermutationTest,
)
from automed.facts.formulas import AnyFormula
from automed.facts.search import FINAL
from automed.files import read_json, write_bytes, write_csv, write_json
from automed.model.formula import adjustments, formula_of
from automed.model.predictor import library_versions
from automed.observer import Observer
from automed.options import View
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import patient_level
from automed.outcomes.estimation import calibration_checks, estimate
from automed.outcomes.threshold import ThresholdRule
from automed.processes import Worker
from automed.results.folder import PREDICTION_FILES, ResultsFolder
from automed.results.record import Recipe, Summary, ViewModel
from automed.results.storage import prediction_table, reading
from automed.results.working_folder import note_use
from automed.statistics.splits import TEST, count_patients
from automed.steps.harmonisation import combat_among
from automed.training.task import Trained, TrainingTask, linear_probe
from automed.workflows.refit import network_decision, network_predictor, predictor_of

_ROWS_TO_CHECK = 200
_LIBRARIES = (
    *("automed", "numpy", "scipy", "pandas", "numba", "scikit-learn"),
    *("optuna", "lightgbm", "xgboost", "xgboost-cpu"),
)


def record_search(
    folder: ResultsFolder, cohort: Cohort, nested: Nested, readings: list[Readings]
) -> Summary:
    data = cohort.train
    final = nested.final
    settings = folder.header.settings
    folds = folder.inputs.folds()
    folder.outputs.write_table(
        "selected", pd.DataFrame(nested.selected, list(data.features.columns))
    )
    for model in (WINNER, BEST_SINGLE):
        folder.outputs.write_recipe(model, _recipe(final, model))
    summary = _record_scores(
        folder,
        cohort,
        nested.held_out,
        nested.tested,
        validation=_validation(folds, settings.outer),
        threshold=final.thresholds[WINNER],
        winner=final.models[WINNER].description,
    )
    summary.repeats = by_repeat(nested.held_out[WINNER], folds)
    summary.leaders = final.leaders
    summary.methods = nested.methods
    if nested.methods:
        write_csv(folder.comparison_path, nested.methods.table())
    summary.signature = _record_formula(folder.path, data, final)
    for view in settings.views:
        summary.views[view.name] = _record_view(folder, cohort, view, nested.views[view.name])

    rule = ThresholdRule.parse(settings.threshold)
    state_cut_offs(summary.comparisons, readings, data, list(outer_studies(folds).values()), rule)
    if summary.test:
        state_cut_offs(summary.test.comparisons, readings, data, [np.arange(len(data))], rule)
    summary.complete_cases = complete_cases(data, nested.held_out[WINNER])
    predictor = predictor_of(folder, cohort, final.models[WINNER], summary.estimate)
    predictor.save(folder.model_path)
    summary.rows_held = predictor.rows_held
    # By these, an export that must fit the model again can tell how far it has moved.
    risks = predictor.outcome.risks(predictor.predict_features(data.features[:_ROWS_TO_CHECK]))
    folder.outputs.write_table("fitted", pd.DataFrame(risks))
    return summary


def _validation(folds: np.ndarray, outer: str) -> str:
    if outer == "site":
        return f"nested cross-validation that leaves out each of {folds.max() + 1} sites"
    repeats = ""
    if len(folds) > 1:
        repeats = f"{len(folds)} x "
    if folds.max() == 0:
        return f"{repeats}hold-out of {np.sum(folds[0] == 0):,} rows"
    return f"nested {repeats}{folds.max() + 1}-fold cross-validation"


def _recipe(final: StudyResult, model: str) -> Recipe:
    fitted = final.models[model]
    return Recipe(
        trial=fitted.trial.number,
        params=fitted.trial.params,
        members={member.number: member.params for member in fitted.members},
        threshold=final.thresholds[model],
    )


def _record_view(folder: ResultsFolder, cohort: Cohort, view: View, nested: Nested) -> ViewModel:
    path = folder.path / view.folder
    data = cohort.train.with_columns(view_columns(view.patterns, cohort.train))
    folder.outputs.write_recipe(view.recipe, _recipe(nested.final, WINNER))
    _write_predictions(path, cohort, nested.held_out, nested.tested)
    return ViewModel(
        description=nested.final.models[WINNER].description,
        threshold=nested.final.thresholds[WINNER],
        signature=_record_formula(path, data, nested.final),
    )


def _record_formula(path: Path, data: Dataset, final: StudyResult) -> AnyFormula | None:
    """Write what a reader needs to predict by hand: any adjustments by site, and any formula."""
    if combat := combat_among(final.preparation):
        write_csv(path / "harmonisation.csv", adjustments(combat, data))
    formula = formula_of(final.models[WINNER].model, data, final.thresholds[WINNER])
    if formula:
        write_csv(path / "signature.csv", formula.table())
    return formula


def record_permutations(
    folder: ResultsFolder,
    workers: Sequence[Worker],
    n_trials: int,
    winner: HeldOut,
    observer: Observer,
) -> PermutationTest | None:
    """Run any permutation test. It resumes from the values that the folder already has."""
    settings = folder.header.settings
    if not settings.permutations:
        return None
    path = folder.record / "permutations.json"
    values: list[float | None] = []
    if path.is_file():
        with reading(path):
            values = read_json(path)["values"]
    design = Design(n_trials, settings.folds, settings.repeats, settings.outer == "site")
    observer.advance("Permutations", len(values), settings.permutations)
    for value in shuffled_values(workers, design, range(len(values), settings.permutations)):
        values.append(value)
        write_json(path, {"values": values})
        observer.advance("Permutations", len(values), settings.permutations)
    return permutation_test(winner, values)


def record_network(
    folder: ResultsFolder, cohort: Cohort, parts: np.ndarray, task: TrainingTask, trained: Trained
) -> Summary:
    """The baseline is a linear layer on the frozen network, whose embeddings are the features."""
    data = cohort.train
    embeddings = np.vstack([each.features.to_numpy() for each in (data, cohort.test) if each])
    outputs = task.outputs(trained.network, np.arange(len(embeddings)))
    for name, content in trained.network.files.items():
        write_bytes(folder.network_path / name, content)
    folder.outputs.write_table("epochs", pd.DataFrame(trained.epochs))
    if trained.policy:
        folder.outputs.write_table("policy", trained.policy.table())
    folder.outputs.write_table("outputs", outputs.iloc[: len(data)].assign(part=parts))
    if not any(logged.study == FINAL for logged in folder.trials):
        folder.trials.append(trained.trial)

    with threadpool_limits(1):
        frozen = linear_probe(embeddings[task.train], data.labels[task.train])
        uncalibrated = {WINNER: outputs.to_numpy(), BASELINE: frozen.predict_proba(embeddings)}
    held_out = {}
    tested = {}
    thresholds = {}
    rows = np.flatnonzero(parts == TEST)
    for name, scores in uncalibrated.items():
        learner, thresholds[name] = network_decision(
            folder, scores[task.validation], data.labels[task.validation]
        )
        risks = learner.predict(scores)
        held_out[name] = data.held_out(rows, risks[rows], thresholds[name])
        if cohort.test:
            every = np.arange(len(cohort.test))
            tested[name] = cohort.test.held_out(every, risks[len(data) :], thresholds[name])
    summary = _record_scores(
        folder,
        cohort,
        held_out,
        tested,
        validation=f"6:2:2 split by patient, {count_patients(data.groups[rows]):,} test patients",
        threshold=thresholds[WINNER],
        winner=trained.trial.description,
    )
    summary.patient_level = patient_level(held_out[WINNER])
    summary.versions |= library_versions(("torch", "transformers"))
    network_predictor(folder, summary.estimate).save(folder.model_path)
    return summary


def _record_scores(
    folder: ResultsFolder,
    cohort: Cohort,
    held_out: dict[str, HeldOut],
    tested: dict[str, HeldOut],
    validation: str,
    threshold: float | None,
    winner: str,
) -> Summary:
    """What any learner's predictions give. ``winner`` describes the model."""
    header = folder.header
    data = cohort.train
    rule = ThresholdRule.parse(header.settings.threshold)
    if by_size := size_in_folds(data, held_out[WINNER], rule):
        held_out = held_out | {SIZE: by_size}
    if cohort.test and (by_size := size_on_test(data, cohort.test, rule)):
        tested = tested | {SIZE: by_size}
    folder.outputs.write_held_out(held_out)
    if tested:
        folder.outputs.write_held_out(tested, test=True)
    _write_predictions(folder.path, cohort, held_out, tested)
    trials = folder.trial_table()
    write_csv(folder.path / "trials.csv", trials)

    scored = held_out[WINNER]
    compared = comparisons(held_out, external=False)
    summary = Summary(
        command=header.command,
        dataset=data.name,
        rows=len(data),
        features=len(data.predictors),
        groups=data.n_groups,
        classes=data.classes,
        positive=data.positive,
        outcome_settings=data.outcome.settings,
        unstable=data.outcome.count_scarce(scored.labels, scored.groups) < STABLE_PATIENTS,
        validation=validation,
        trials=len(trials),
        failed_trials=trials["state"].eq("failed").sum(),
        estimate=estimate(scored),
        calibration=calibration_checks(scored),
        baseline=baseline_among(compared),
        sites=by_site(data, held_out),
        site_effect=site_effect(data, scored),
        comparisons=compared,
        uses=note_use(header),
        threshold=threshold,
        winner=winner,
        seconds=0,  # Known only once the report is written.
        versions=library_versions(_LIBRARIES),
    )
    if BEST_SINGLE in held_out:
        summary.best_single = estimate(held_out[BEST_SINGLE])
    if cohort.test:
        summary.test = external_scores(cohort.test, tested)
    return summary


def _write_predictions(
    path: Path, cohort: Cohort, held_out: dict[str, HeldOut], tested: dict[str, HeldOut]
) -> None:
    write_csv(path / PREDICTION_FILES[False], prediction_table(cohort.train, held_out[WINNER]))
    if cohort.test:
        table = prediction_table(cohort.test, tested[WINNER], test=True)
        write_csv(path / PREDICTION_FILES[True], table)
